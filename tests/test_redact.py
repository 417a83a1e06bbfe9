import json
import re

import pytest

from hermarium.redact import MASK, mask, mask_data
from tests.masking_corpus import LEAKS, PROSE

BODY = "Ab1" * 12  # Put together here, so that no scanner takes this file for a leak.
KEYS = [
    *(prefix + BODY for prefix in ("sk-", "sk-ant-api03-", "sk-or-v1-", "sk_live_", "ghp_", "github_pat_", "glpat-")),
    *(prefix + BODY for prefix in ("xoxb-", "AIza", "hf_", "gsk_", "hmr_", "sb_secret_", "123456789:AA")),
    "AKIA" + "AB12" * 4,
    f"eyJ{BODY}.eyJ{BODY}.{BODY}",
    f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n{BODY}\n-----END RSA PRIVATE KEY-----",
]
PLACES = [
    "OPENAI_API_KEY={}",
    "export AWS_SECRET_ACCESS_KEY='{}'",
    "password: {}",
    '{{"access_token": "{}"}}',
    "postgresql://me:{}@host/db",
    "https://host/path?token={}&page=2",
    "Authorization: Basic {}",
    "curl -H 'Authorization: Bearer {}'",
    "aider --api-key deepseek={}",
    "SIGNING_KEY={}",
]


@pytest.mark.parametrize("text", [*KEYS, *(place.format(BODY) for place in PLACES)])
def test_a_secret_is_masked_in_plain_text_and_inside_json(text):
    for form in (f"İ said:\n{text}\nand left", json.dumps({"output": f"said:\n{text}\nand left"})):
        masked = mask(form)
        assert (BODY in masked, "AB12" in masked, MASK in masked, "and left" in masked) == (False, False, True, True)
        assert mask(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "The token is valid, and the task-runner uses sk-learn-compatible-estimators.",
        "max_tokens: 128000, input_tokens=12345678",
        'api_key = os.environ["KEY"]; password = get_password(); TOKEN=$OTHER_TOKEN',
        "https://example.org:8080/a@b and commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask(text) == text


def test_fields_named_as_secrets_are_masked_at_any_depth():
    assert mask_data({"a": [{"apiKey": "short", "tokens": 3}], "b": KEYS[0]}) == {
        "a": [{"apiKey": MASK, "tokens": 3}],
        "b": MASK,
    }


@pytest.mark.parametrize("marked", LEAKS)
def test_a_labelled_secret_is_masked_whole_and_the_rest_stays(marked):
    masked = mask(re.sub("[⟦⟧]", "", marked))
    assert masked.rstrip(".") == re.sub("⟦.*?⟧", MASK, marked).rstrip(".")
    assert mask(masked) == masked


@pytest.mark.parametrize("text", PROSE)
def test_a_remark_about_secrets_stays(text):
    assert mask(text) == text
