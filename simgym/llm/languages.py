"""Languages as a prompt names them."""

_NAMES = dict(
    pair.split("=")
    for pair in (
        "ar=Arabic cs=Czech da=Danish de=German el=Greek en=English es=Spanish fa=Persian fi=Finnish fr=French "
        "he=Hebrew hi=Hindi hu=Hungarian id=Indonesian it=Italian ja=Japanese ko=Korean nl=Dutch no=Norwegian "
        "pl=Polish pt=Portuguese ro=Romanian ru=Russian sv=Swedish th=Thai tr=Turkish uk=Ukrainian vi=Vietnamese "
        "yue=Cantonese zh=Chinese"
    ).split()
)


def language_name(lang: str) -> str:
    return _NAMES.get(lang, f"the language with the ISO 639 code '{lang}'")
