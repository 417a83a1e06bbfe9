"""Reads served pages without a browser."""

import html
import re

JUNE_22_PAGE = "/apps/bots/b-default/history/conversations/2026-06/2026-06-22"


def text_of(response):
    """What a page says, as one line."""
    assert response.status_code == 200, response.text
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", response.text)).split())


def links_in(response, marker=""):
    """The addresses of the links whose tag holds `marker`."""
    tags = [tag for tag in re.findall("<a [^>]*>", response.text) if marker in tag]
    return [html.unescape(re.search('href="([^"]*)"', tag)[1]) for tag in tags]


def crawl(client, *starts):
    """Every history page and download that can be reached, by address."""
    found, waiting = {}, list(starts)
    while waiting:
        address = waiting.pop().partition("#")[0]
        endless = address.startswith("/apps/day?") and address not in starts
        others = re.search("/trace|^/tidy|^/usage.*&", address)
        if address.startswith("/") and address not in found and not endless and not others:
            found[address] = response = client.get(address)
            if "text/html" in response.headers["content-type"]:
                waiting += links_in(response)
    return found
