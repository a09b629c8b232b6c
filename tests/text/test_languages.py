import pytest

from fastspeech.errors import TextError
from fastspeech.text import check_language


@pytest.mark.parametrize(
    ("unknown", "near"), [("german", "de for"), ("de-de", "de for"), ("pt-bra", "pt-br for")]
)
def test_an_unknown_language_is_refused_with_near_codes(unknown, near):
    with pytest.raises(TextError, match=f"Near it: .*{near}"):
        check_language(unknown)
