"""Words that say nothing of a subject."""

from collections.abc import Callable
from pathlib import Path

from emcli.data.readers.files import opened
from emcli.data.readers.text import Text
from emcli.data.readers.words import folded, words_of
from emcli.errors import InputError, listing
from emcli.monitor import Monitor

DEFAULT = "en,zh"

# The usual long lists for these two also take words such as "computer", "home" and "world", which make topics.
_OWN = {
    "en": """
        about above across after again against ago all almost along already also although always am among an and
        another any anyone anything are aren't around as at be became because become becomes been before behind being
        below between both but by came can can't cannot come comes could couldn't did didn't do does doesn't doing
        don't done down during each either else enough etc even ever every few for from further get gets go goes going
        got had hadn't has hasn't have haven't having he he'd he'll her here hers herself him himself his how however
        i'd i'll i'm i've if in instead into is isn't it its itself just last least less let like made make makes many
        may me might more most mr mrs ms much must my myself near neither never next no none nor not nothing now of off
        often on once one only onto or other others our ours ourselves out over own per perhaps quite rather really said
        same say says several shall she she'd she'll should shouldn't since so some someone something still such take
        takes than that the their theirs them themselves then there therefore these they they'd they'll they're they've
        this those though three through thus to told too took toward towards two under unless until up upon us very via
        was wasn't we we'd we'll we're we've well went were weren't what whatever when where whether which while who
        whom whose why will with within without won't would wouldn't yes yet you you'd you'll you're you've your yours
        yourself arent cant couldnt didnt doesnt dont hasnt havent im isnt ive thats theyre wasnt wont wouldnt youre
    """,
    "zh": """
        的 地 得 了 着 过 是 在 有 和 与 及 或 而 并 且 但 也 都 就 才 又 还 再 很 更 最 太 不 没 别 把 被 让 给
        对 从 向 到 于 以 为 由 比 跟 同 用 将 会 能 要 可 已 所 之 其 此 该 各 每 某 这 那 哪 我 你 您 他 她 它
        谁 吗 呢 吧 啊 呀 嘛 哦 个 些 等 上 下 中 里 内 前 后 时 来 去 说 一 二 两 三 多 好 只 却 则 即 如 若 因
        我们 你们 他们 她们 它们 咱们 自己 大家 这个 那个 这些 那些 这样 那样 这种 那种 这里 那里 这么 那么 什么
        怎么 怎样 为什么 如何 一个 一些 一种 一样 一直 一起 没有 不是 不会 不能 就是 还是 也是 都是 只是 但是 可是
        然而 不过 而且 并且 或者 以及 因为 所以 因此 由于 如果 虽然 即使 只要 只有 为了 对于 关于 通过 根据 按照
        可以 可能 应该 已经 正在 曾经 仍然 非常 十分 比较 还有 其中 其他 之后 之前 以后 以前 然后 同时 目前 现在
        时候 表示 进行 认为 许多 很多 所有 等等 這 個 們 我們 你們 他們 這個 這些 沒有 與 為 於 對 從 會 還 說 著 過
    """,
}
_NAMES = {
    "english": "en", "chinese": "zh", "arabic": "ar", "dutch": "nl", "french": "fr", "german": "de", "hindi": "hi",
    "italian": "it", "japanese": "ja", "korean": "ko", "portuguese": "pt", "russian": "ru", "spanish": "es",
}  # fmt: skip


def stop_test(choice: str) -> Callable[[str], bool]:
    """Whether a word is on the list, whatever its case. A language also takes numbers and lone Latin letters."""
    languages = [_NAMES.get(name, name) for name in map(str.strip, choice.lower().split(","))]
    if languages == ["none"]:
        return lambda word: False
    if Path(choice).is_file() and not set(languages) <= _OWN.keys():
        listed = _from_file(choice)
        return lambda word: word.lower() in listed
    known = {word for language in languages for word in _of_language(language, choice)}
    return lambda word: word.lower() in known or word.isdecimal() or (len(word) == 1 and word.isascii())


def _of_language(language: str, choice: str) -> list[str]:
    if language in _OWN:
        return _OWN[language].split()
    import stopwordsiso

    if not stopwordsiso.has_lang(language):
        raise InputError(
            f"--stop-words '{choice}' is neither a file nor a language. Give a file with one word a line, none, or "
            f"any of: {listing(sorted(stopwordsiso.langs()), 100)}."
        )
    return [folded(word, keep_case=False) for word in stopwordsiso.stopwords(language)]


def _from_file(path: str) -> set[str]:
    """Each entry counts as typed, and also as the one word that a document would make of it."""
    with opened(path) as file:
        lines = [line for _, line in Text(file, None, Monitor()).numbered_lines() if not line.startswith("#")]
    entries = {folded(entry, keep_case=False) for line in lines for entry in line.replace(",", " ").split()}
    return entries | {words[0] for entry in entries if len(words := words_of(entry, keep_case=False)) == 1}
