"""What a column's name says of its role, in English, Chinese and German."""

import re

from edge_runtime.common.text import name_key

# By role: patterns with their weight, best first. They match names without spaces or case.
_HINTS = {
    "thrust": {
        r"(total|main|gesamt).*(thrust|force|kraft)|[总総]推进?力": 4,
        r"thrust|(advance|propel|jacking)force|vorschubkraft|vortriebskraft|推进?力|^totalf$": 3,
        r"force|kraft|^f$": 1,
    },
    "torque": {
        r"(cutter|cutting|head|wheel|刀盘|bohrkopf|schneidrad).*(torque|[扭转][矩距]|moment)": 4,
        r"(torque|moment).*(cutter|head|wheel|bohrkopf|schneidrad)": 4,
        r"torque|[扭转][矩距]|moment|^totalt$": 3,
        r"^[tm]$": 1,
    },
    "rpm": {
        r"(cutter|cutting|head|wheel|bohrkopf|schneidrad).*(rpm|speed|rotation|drehzahl)": 4,
        r"刀盘.*(转速|速度)|(rpm|drehzahl).*(cutter|head|bohrkopf|schneidrad)": 4,
        r"rpm|rotation|revolution|drehzahl|转速": 3,
        r"^n$": 1,
    },
    "speed": {
        r"(advance|propel|boring|thrust|excavation|jack|penetration).*(speed|rate|velocity)": 4,
        r"[推掘]进速[度率]|(vortrieb|vorschub|bohr)s?geschw|rateofpenetration": 4,
        r"^(speed|velocity|geschwindigkeit|速度|pr|ar|rop)$": 3,
        r"speed|geschw|^v$": 1,
    },
    "penetration": {r"penetration(?!rate)|贯入[度量]|切深|eindring": 4, r"^(p|pen|prev)$": 2},
    "chainage": {
        r"(chainage|station|tunnellength|tunnelmeter).*(mid|cent)": 5,
        r"chainage|station|桩号|里程|tunnelmeter|kilometrierung": 4,
        r"tunnellength|distance|position|vortriebsl": 2,
    },
    "stroke": {
        r"^(stroke|hub|行程)$|推进(位移|行程)$": 4,
        r"(thrust|propel).*stroke|(vorschub|vortrieb).*(hub|weg)": 4,
        r"stroke|hub|(推进|千斤顶).*(行程|位移)": 2,
    },
}
_ANOTHER_THING = re.compile(
    r"set|soll|limit|grenz|alarm|max|min(imum)?$|^min|std|index|ratio(?!n)|theo|pressure|druck|temp"
    r"|screw|schnecke|belt|conveyor|band|pump|fan|gripper|erector|number|nr$|no$|count|current"
    r"|设定|设置|给定|报警|最大|最小|最低|方差|指数|压力|温度|螺旋|皮带|泵|风机|撑靴|油缸位移|电流"
)
_SECOND_BEST = re.compile(r"motor|电机|马达|median|left|right|links|rechts|左|右|\d$")
_COUNTER = re.compile(
    r"(ring|stroke|cycle|环片?|管片).*(number|no|nr|id|号码?)$|^(ring|id|no|index)$|环号"
)
_BRACKETS = re.compile(r"[(\[][^()\[\]]*[)\]]")
_UNIT_AT_END = re.compile(r"[_\s/](knm|kn|mnm|mn|mm_?min|mm_?rev|mm|m)$", re.IGNORECASE)
_MEAN = re.compile(r"(mean|avg|average|均值|平均值?)$")


def _words(name: str) -> str:
    bare = _UNIT_AT_END.sub("", _BRACKETS.sub("", name).strip())
    return _MEAN.sub("", re.sub(r"[_\-.]", "", name_key(bare)))


def role_weight(role: str, name: str) -> float:
    """Above 0 where the name suggests the role."""
    words = _words(name)
    weight = next((w for pattern, w in _HINTS[role].items() if re.search(pattern, words)), 0)
    if not weight or _ANOTHER_THING.search(words):
        return 0.0
    return weight - 0.6 * bool(_SECOND_BEST.search(words)) - min(len(words), 40) / 200


def unit_in_name(name: str) -> str:
    """The unit that a name such as thrust_kn ends in."""
    found = _UNIT_AT_END.search(name.strip())
    return re.sub(r"mm_?(?=min|rev)", "mm/", found[1].lower()) if found else ""


def is_counter(name: str) -> bool:
    return _COUNTER.search(_words(name)) is not None
