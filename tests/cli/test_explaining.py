import pytest

from stretto_cli.explaining import question_lines

URL = "https://bank.example/grant"


@pytest.mark.parametrize("text", ["Sign in.", f"Sign in.\n{URL}"])
def test_where_to_sign_in_is_shown_once(text):
    asked = {"step": "a", "kind": "auth", "text": text, "url": URL, "data": None, "schema": None}
    assert "\n".join(line.plain for line in question_lines(asked)).count(URL) == 1
