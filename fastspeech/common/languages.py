"""What a language code implies: its family, its locale, and its code page on Windows."""

from functools import cache

WESTERN = "cp1252"
_LANGUAGES = {
    "cp1250": "bs cs hr hu pl ro sk sl sq tk",
    "cp1251": "ba be bg kk ky mk ru sr tt uk",
    "cp1253": "el grc",
    "cp1254": "az tr uz",
    "cp1255": "he",
    "cp1256": "ar fa ug ur",
    "cp1257": "et lt ltg lv",
    "cp1258": "vi",
    "cp874": "th",
    "cp932": "ja",
    "cp949": "ko",
    "gb18030": "cmn zh",
    "big5hkscs": "hak yue",
    "utf-8": "characters",  # which could be any language, so none is guessed
}
_LOCALES = {"cmn": "zh_CN", "yue": "zh_HK"}  # where eSpeak NG's code is not the usual one


@cache
def family(language: str) -> str:
    """Return a language code without its region: `pt` for `pt-br`."""
    return language.lower().replace("_", "-").partition("-")[0]


def locale_code(language: str) -> str:
    """Return the code that Piper and Home Assistant use: en_US for en-us, and es for es-419."""
    code, region = family(language), [*language.replace("_", "-").split("-"), ""][1]
    return _LOCALES.get(code, code + (f"_{region.upper()}" if len(region) == 2 else ""))


def code_page(language: str) -> str:
    """Return the Python name of a language's Windows code page, such as `cp1250` for `pl`."""
    code = family(language)
    return next((page for page, codes in _LANGUAGES.items() if code in codes.split()), WESTERN)
