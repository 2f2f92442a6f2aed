"""What the rules know about words. Other languages' stop words come with the search library."""


def _words(text: str) -> list[str]:
    return text.split()


STOP_WORDS = _words("""
    a about after again against all also am an and any anyone anything are as at be because been
    before being between both but by can cannot could d did didn do does doesn doing don during each
    either else ever every for from had has have having he her here him his how i if in into is isn
    it its itself just ll m many may me might more most much must my no nor not of off often on once
    one only onto or other our out over own per please re s same shall she should so some someone
    something such t than that the their them then there these they this those through to too under
    until up upon us ve versus very via vs was we were what when where whether which while who whom
    whose why will with within without would yet you your
""")

GENERIC_WORDS = _words("""
    able according actually allow amount apply available bad best better big called come compare
    current currently default describe detail difference different done exactly example exist
    explain far fast find first get give given go good handle happen help high important information
    instead kind know large last let like long look made main make mean mention need new now
    number occur old overview people period possible provide purpose put quickly really reason
    recommend require right said say see set show soon specify stuff summarise summarize support
    take tell thing time try turn use used value want way well work
""")
"""They say what sort of answer is wanted, and little of its subject."""

_SYNONYMS = """
    maximum max limit, minimum min, cost price fee, fail failure, delete remove removal,
    configure config, keep kept retain retention, start begin began, stop halt, send sent,
    write written wrote, choose chosen chose, build built, pay paid payment, run ran, buy bought,
    hold held, lead led, lose lost loss, break broke broken, grow grew growth, sell sold,
    weigh weight, expire expiry, deliver delivery, recover recovery, approve approval,
    cancel cancellation, parse parser, create creation, child children, directory folder,
    employee staff, verify verification
"""
SYNONYMS = [_words(group) for group in _SYNONYMS.split(",")]
"""Words that count as one, though a stemmer keeps them apart."""

UNSPACED_STOP_WORDS = _words("""
    为什么 為什麼 什么时候 多长时间 是不是 有没有 什么 什麼 怎么样 怎么 怎麼 怎样 如何 多少 多久
    哪些 哪个 哪里 哪裡 是否 可以 能否 请问 請問 我们 这个 那个 一个 需要 应该 进行
    的 是 了 吗 嗎 呢 谁 誰 哪 几 幾 何 我 方法 教え
    무엇인가요 무엇입니까 무엇 어떻게 얼마나 얼마 언제 어디 누구 인가요 입니까 하나요 합니까 되나요
    อะไร อย่างไร เท่าไหร่ เท่าไร ที่ไหน เมื่อไหร่ ไหม คือ ของ กี่
""")

NUMBER_WORDS = {
    word: number
    for number, word in enumerate(
        _words("two three four five six seven eight nine ten eleven twelve"), start=2
    )
} | {"fourteen": 14, "fifteen": 15, "twenty": 20, "thirty": 30, "sixty": 60, "ninety": 90}
