"""What a column's name says of its role. It knows English, Chinese and German best."""

import re
from collections.abc import Sequence
from functools import lru_cache

from edge_runtime.boring.records import CORE_ROLES
from edge_runtime.common.header import without_index
from edge_runtime.common.text import name_key
from edge_runtime.site.rock_table import END_WORDS, PLACE_WORDS, START_WORDS
from edge_runtime.site.units import MEAN_SUFFIX, stated_unit

CLEAR = 2.3  # a name of this weight says what the column is; a lighter one only allows it

_HEAD = "cutter|cutting|head|wheel|^c[hw]d?(?!annel)|刀盘|カッタ|bohrkopf|schneidrad"
_PLACE = "chainage|station|tunnellength|tunnelmet|mileage|meterage|桩号|里程|kilometrierung"
_START, _END = (
    "|".join(w for w in words if w != "a").casefold() for words in (START_WORDS, END_WORDS)
)
_A_PLACE_WORD = "|".join(PLACE_WORDS).casefold()
_OF_A_PLACE = f"({_PLACE}|{_A_PLACE_WORD}|distance|position|tunnel|ring|of)*"
_CUT = "length|advance|excavation|excavated|width|distance|länge|breite"
_ROW = "stroke|ring|cycle|push|round|segment|section|interval|hub|daily|day|shift"
# By role: patterns with their weight, best first. They match names without spaces or case.
_HINTS = {
    "thrust": {
        r"(total|main|gesamt).*(thrust|force|kraft)|thrust.*total|[总総]推进?力": 4,
        r"thrust|(advance|propel|jack(ing)?)force|vor(schub|triebs)kraft|推进?力|^totalf$": 3,
        r"empuje|spinta|poussée|추력": 3,
        r"^(tf|th|tt|ft|fth?)$": 2,
        r"force|kraft|^f$": 1,
    },
    "torque": {
        rf"({_HEAD}).*(torque|[扭转][矩距]|moment|トルク)|(torque|moment).*({_HEAD})": 4,
        r"torque|[扭转][矩距]|moment|^totalt$|トルク|토크|coppia|couple": 3,
        r"^(ct|cht|cwt|tq|to|tc|md)$": 2,
        r"^[tm]$": 1,
    },
    "rpm": {
        rf"({_HEAD}).*(rpm|speed|rotation|drehzahl|转速|速度)|(rpm|drehzahl).*({_HEAD})": 4,
        r"rpm|rotation|revolution|drehzahl|转速|回転|회전": 3,
        r"^(crs|chs|cws|cs|rs)$": 2,
        r"^n$": 1,
    },
    "speed": {
        r"(advance|propel|boring|thrust|excavation|jack|penetration).*(speed|rate|velocity)": 4,
        r"[推掘][进進]速[度率]|ジャッキ速度|(vortrieb|vorschub|bohr)s?geschw|rateof(pen|adv)": 4,
        r"^(speed|velocity|geschwindigkeit|速度|pr|ar|rop)$": 3,
        r"^(as|av|va)$": 2,
        r"speed|geschw|veloci|vitesse|^v$|^advance$": 1,
    },
    "penetration": {
        r"penetra(tion(?!rate)|ción|zione)|贯入[度量]|切深|eindring": 4,
        r"^(p|pe|pr|prev|prevolution)$": 2,
    },
    "chainage": {
        rf"({_PLACE}).*(mid|cent)": 5,
        rf"{_PLACE}|progressiva": 4,
        r"distance|position|vortriebsl|[掘推]进距离|累计进尺|^(ch|pk|kp|km|tm)$": 2,
    },
    "from": {rf"^{_OF_A_PLACE}({_START}){_OF_A_PLACE}$": 4},
    "to": {rf"^{_OF_A_PLACE}({_END}){_OF_A_PLACE}$|^({_A_PLACE_WORD})a$": 4},
    "length": {
        rf"^(({_CUT})(per|of|je|pro)?({_ROW})|({_ROW})({_CUT}))$": 4,
        r"^(excavat\w+|bored|advanced?)length$": 4,
        r"^(每环|单环|本环|每?循环|[当每]?日|班)?(掘进|推进|开挖)?(长度|进尺)$": 4,
        r"^(环宽|管片宽度)$": 4,
        r"^(length|advance|länge|lunghezza|longitud|longueur)$": 3,
    },
    "stroke": {
        r"^(stroke|hub|行程)$|推进(位移|行程)$": 4,
        r"(thrust|propel).*stroke|(vorschub|vortrieb).*(hub|weg)": 4,
        r"stroke|hub|([推掘]进|千斤顶).*(行程|位移)|position|extension|ストローク": 2,
    },
}
_ANOTHER_THING = re.compile(
    r"(?<!as)(?<!data)set|soll|limit|grenz|alarm|max|min(imum)?$|^min|std|index|ratio(?!n)|theo|pressure|druck|temp"
    r"|screw|schnecke|belt|conveyor|band|pump|fan|gripper|erector|number|nr$|no$|count|current"
    r"|oil|water|foam|grout|articul|friction|contact|^(from|to|start|end)ring$"
    r"|^([ft]pi|s?pi|bi|se|ucs|rqd|rmr)$|specific|spezifisch|normali[sz]ed|比能|单位"
    r"|(thrust|torque|force|力|矩)(per)?(penetration|贯入)|perarea"
    r"|distanceto.|peak|^sd|sd$|variance|per(cutter|dis[ck])|峰值|标准差|单刀"
    r"|设定|设置|给定|报警|最大|最小|最低|方差|指数|压力|温度|螺旋|皮带|泵|风机|撑靴|油缸位移|电流"
)
_SECOND_BEST = re.compile(r"motor|电机|马达|median|left|right|links|rechts|左|右|\d$")
_COUNTER = re.compile(
    r"(ring|stroke|cycle|环片?|管片).*(number|no|nr|id|号码?)$|^(ring|id|no|index|序号)$|环号"
)
# But for those that tell which figure of a channel the column holds.
_BRACKETS = re.compile(r"(?i)[(\[【](?!max|min(imum|\.)?[)\],]|peak|st?d|最)[^()\[\]【】]*[)\]】]")
# These words say which figure of a channel a column holds, and not which channel.
_MEAN = re.compile(r"mean|avg|average|平?均值|平均|(?<=.)value[sy]?$")
_STAGE = "(state|phase|stage|section|(掘进)?阶?段)?"
_STEADY = re.compile(f"(steady|stable|稳定|稳态){_STAGE}")
_UNSTEADY = re.compile(f"(ramp(up|ing)?|rising|ascending|startup|上升|空推|下降){_STAGE}")
_SHORTENED = (
    *("thrust", "torque", "speed", "advance", "total", "penetration", "rotation", "revolution"),
    *("cutterhead", "chainage", "station", "stroke", "force", "pressure", "position", "velocity"),
    *("cylinder", "gripper", "conveyor", "current", "screw", "distance"),
)


def _in_full(token: str) -> str:
    """A word is shortened by cutting off its end, as in Thr, or by dropping vowels, as in Trq."""
    consonants = not re.search("[aeiou]", token[1:])
    meant = [
        word
        for word in (_SHORTENED if len(token) > 2 and token.isalpha() else ())
        if word.startswith(token) or (consonants and re.match(".*".join(token[:12]), word))
    ]
    return meant[0] if len(meant) == 1 else token


def _bare(name: str) -> str:
    bare = MEAN_SUFFIX.sub("", _BRACKETS.sub("", without_index(name[:300])).strip())
    unit = stated_unit(bare, "")
    is_a_word = name_key(unit.strip("[]()")) in ("", "rpm", "min")
    return bare if is_a_word else bare[: -len(unit)].rstrip(" _/,")


def shared_path(names: Sequence[str]) -> str:
    """What all tags begin with, such as "Gripper TBM/PLC1/", says nothing of any one of them."""
    paths = (names[0][: mark.end()] for mark in re.finditer(r"[./\\|:]", "".join(names[:1])[:300]))
    shared = [path for path in paths if all(name.startswith(path) for name in names)]
    return shared[-1] if shared and len(names) > 2 else ""


def tokens(name: str) -> list[str]:
    found = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_]", _bare(name))
    return [_in_full(token.casefold()) for token in found]


@lru_cache(maxsize=4096)
def _words(name: str) -> str:
    return _MEAN.sub("", "".join(tokens(name)))


def role_weight(role: str, name: str) -> float:
    """Above 0 where the name suggests the role. Of a stroke's stages, the steady one counts."""
    staged = _words(name)
    words = _UNSTEADY.sub("", _STEADY.sub("", staged))
    weight = next((w for pattern, w in _HINTS[role].items() if re.search(pattern, words)), 0)
    if not weight or is_another_thing(name):
        return 0.0
    stage = 0.3 * (bool(_STEADY.search(staged)) - bool(_UNSTEADY.search(staged)))
    return weight + stage - 0.6 * bool(_SECOND_BEST.search(words)) - min(len(words), 40) / 500


def is_channel(name: str) -> bool:
    """Whether it clearly names one that metres are made from."""
    return any(role_weight(role, name) > CLEAR for role in (*CORE_ROLES, "chainage"))


def is_another_thing(name: str) -> bool:
    return _ANOTHER_THING.search(_words(name)) is not None


def says_nothing(name: str) -> bool:
    """Such as initials, or a tag's number."""
    is_tag = re.fullmatch(r"[A-Z]{1,4}|[A-Za-z]{1,2}|[A-Za-z]{1,7}[\W_]?\d[\w.]*", _bare(name))
    return bool(is_tag) and not is_another_thing(name) and not is_counter(name)


def is_counter(name: str) -> bool:
    return _COUNTER.search(_words(name)) is not None


def listed_name(name: str) -> str:
    """As channels.csv holds it."""
    return " ".join(name.split()).replace("# ", "#")  # or it is a comment
