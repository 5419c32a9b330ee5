"""Finds the units in what people write. Only known spellings of V, m/s and Pa are accepted."""

import re
import unicodedata

_SPELLINGS = {
    "m/s": r"mps|(m|met(er|re)s?) ?((/|per| ) ?s(ec(ond)?)?|[.·⋅*]? ?s(ec)? ?\^?[({]?-1[)}]?)"
    r"|(?<![千分厘毫微])米 ?[/每] ?秒",
    "V": r"v(dc)?|volts?|伏特?",
    "Pa": r"pa|pascals?|帕(斯卡)?",
}
_NUMBER = r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?"


def _any_of(pattern: str) -> re.Pattern[str]:
    """Whole words only, though Chinese ones need no space around them."""
    edge = "(?:(?<![a-z])|(?![a-z]))"
    return re.compile(f"{edge}({pattern}){edge}")


# Words that are known to be no unit. Chinese has no spaces between them.
_PLAIN = _any_of(
    "rising|up|increasing|falling|down|decreasing|voltages?|commands?|speeds?|jet|velocit(y|ies)"
    "|valve|air|flow|exit|slot|nozzle|mean|average|avg|measured|measurements?|readings?|values?"
    "|applied|control|drive|input|output|signal|set|setpoint|cmd|dac|dc|u|uj|vj|j|sweep|curve"
    "|calibration|table|data|test|run|date|wind|tunnel|lab|hot|wire|hotwire|anemometer|pitot"
    "|supply|pressure|temperature|notes?|ok|units?|all|are|is|in|of|the|at|on|by|and|for|vs|against"
    "|versus|sep|remarks?|comments?|report|exported"
)
_PLAIN_CHINESE = re.compile(
    "电压|指令|控制|射流|喷流|出口|平均|速度|风速|流速|上升|下降|阀门?|标定|校准|曲线|数据|单位|[表为是的]"
)
_PUNCTUATION = re.compile(r"""[\s()\[\]{}<>【】,.:;、。/#="'–—-]+""")

_SPEED_UNITS = _any_of(
    r"[a-z]+ ?(/|per) ?(s|sec|second|min|minute|h|hr|hour)|(km|[cdm]m|ft|in|mi) ?[.·⋅]? ?(s|h|hr)"
    r"|[kcm]?mph|kph|kmps|[cm]mps|[fi]p[sm]|mpm|knots?|kts?|kn|mach|feet|foot|ft|miles?|km"
    r"|(kilo|centi|milli)met(er|re)s?"
)
_SPEED_UNITS_CHINESE = re.compile(
    "公里|千米|[厘毫分]米|英[尺里寸呎]|海里|马赫|[/每] ?(小?[时時]|分|秒)|(?<![调章环细季])[节節]"
)
# With a number before it, such a unit tells of the conditions, and not of a column.
_OTHER_UNIT = (
    r"([mkμ]v|ma|(milli|kilo)(volt|amp)[a-z]*|[hkm]?pa|pascals?|m?bar|psi|(mm|cm|in) ?(h2o|hg|wc)"
    r"|s?lp?m|s?cfm|sccm|percent|counts|°[cf])(?![a-z])|%|[毫千][伏安]|[千兆]?帕|百分比"
)
_QUANTITY = re.compile(f"{_NUMBER} ?({_OTHER_UNIT})")
_OTHER_UNITS = re.compile(rf"(?<![a-z])({_OTHER_UNIT})|(?<![a-z\d])(?<!\d )[x×] ?\d")
# What follows these is said to be a unit.
_ANNOUNCED = re.compile(
    r"(?:\bunits? ?(?:[:=]|is\b|are\b|of\b|in\b)|单位|單位"
    r"|\b(?:speeds?|velocit(?:y|ies)|voltages?|commands?|values|readings|all)(?: are| is)? in\b"
    r"|(?:\b(?:speeds?|velocity|jet|voltage|command)|速度|风速|流速|电压) ?[(\[])([^,;.)\]]*)"
)


def parse_number(text: str, unit: str) -> float | None:
    """A number, alone or with that unit. Values stay below 1,000, so a comma is a decimal one."""
    match = re.fullmatch(f"({_NUMBER}) ?({_SPELLINGS[unit]})?", _normal(text))
    return float(match[1].replace(",", ".")) if match else None


def has(text: str, words: str) -> bool:
    """Whether it holds one of these words, which are given as a pattern."""
    return bool(_any_of(words).search(_normal(text)))


def states(text: str, unit: str) -> bool:
    return has(text, _SPELLINGS[unit])


def unknown_words(text: str, *units: str) -> str:
    """What is left of a text without those units and the words that are surely no unit."""
    rest = _PLAIN_CHINESE.sub(" ", _PLAIN.sub(" ", _without(text, *units)))
    return _PUNCTUATION.sub(" ", rest).strip()


def names_another_unit(remark: str) -> bool:
    """Whether free text, such as a title, speaks of a unit besides V and m/s."""
    text = _without(remark, "m/s", "V")
    return bool(
        _SPEED_UNITS.search(text)
        or _SPEED_UNITS_CHINESE.search(text)
        or _OTHER_UNITS.search(_QUANTITY.sub(" ", text))
        or any(map(unknown_words, _ANNOUNCED.findall(text)))
    )


def is_plain(remark: str) -> bool:
    """Whether every word of free text is understood, so that none can be another unit."""
    return not re.search(r"[^\d ]", unknown_words(_QUANTITY.sub(" ", _normal(remark)), "m/s", "V"))


def _without(text: str, *units: str) -> str:
    text = _normal(text)
    for unit in units:
        text = _any_of(_SPELLINGS[unit]).sub(" ; ", text)
    return text


def _normal(text: str) -> str:
    """In lower case, with one form of each sign, and `jetSpeed_mps` as three words."""
    text = re.sub("(?<=[a-z]{2})(?=[A-Z])", " ", unicodedata.normalize("NFKC", text))
    return " ".join(text.lower().translate(str.maketrans("_−∕⁄", " -//")).split())
