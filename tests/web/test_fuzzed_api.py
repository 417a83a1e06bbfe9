"""Whatever the OpenAPI description allows, or nearly allows, gets an answer and never a server error."""

import schemathesis
from hypothesis import Phase, given, settings
from schemathesis import GenerationMode

from tests.support.commands import bearer
from tests.support.homes import a_bit_of_everything


def test_no_request_causes_a_server_error_or_harms_the_vault(each_engine, hermes, hermarium):
    session = a_bit_of_everything(hermes)
    hermarium.run("sync")
    real = {"bot": "b-default", "session_id": session}
    with hermarium.serving() as client:
        description = schemathesis.openapi.from_dict(client.get("/openapi.json").json())
        operations = [result.ok() for result in description.get_all_operations()]
        assert len(operations) > 10
        for operation in operations:

            @settings(max_examples=25, phases=[Phase.generate])
            @given(operation.as_strategy() | operation.as_strategy(generation_mode=GenerationMode.NEGATIVE))
            def answers(case):
                # Made-up ids name nothing, so each request is sent again with real ones.
                for known in ({}, real):
                    case.path_parameters = {
                        name: known.get(name, value) for name, value in case.path_parameters.items()
                    }
                    response = case.call(base_url=str(client.base_url), headers=bearer())
                    assert response.status_code < 500, response.request.url

            answers()
    assert hermarium.json("check")["faults"] == []
