"""The short, difficult strings that strategies, sweeps and probes are built from."""

from tokspec.impl.unicode import ucd

WHITESPACE = [*" \n\t\r", *(c for c in ucd.WHITE_SPACE if c not in " \n\t\r")]
NEARLY_WHITESPACE = list("\x1c\x1d\x1e\x1f\u180e\u200b\u2060\ufeff\u2800\u3164")
SPACINGS = ["  ", "   ", "\n\n", "\r\n", "\r\n\r\n", " \n", "\n ", "\t\t", " \t", "\n\n\n", "    "]
CONTROLS = [chr(point) for point in (*range(0x20), *range(0x7F, 0xA0))]
FORMATS = list("\xad\u200c\u200d\u200e\u202e\u2066\ufe0f\ufffc\ufffd\ufffe\uffff\U000e0041")
MARKS = list("\u0301\u0300\u0308\u0323\u0327\u0334\u0345\u093e\u094d\u0e31\u0e48\u20dd\u3099\uff9e")
DIGITS = ["0", "1", "12", "123", "1234", "2024", "1000000", "3.14", *"٣३５²½Ⅳ①〇\U0001d7d8"]
ENDINGS = ["s", "t", "re", "ve", "m", "ll", "d"]
CONTRACTIONS = [
    *("'" + ending for ending in ENDINGS),
    *("'" + ending.upper() for ending in ENDINGS),
    *("'Re", "'lL", "'ſ", "’s", "’t", "n't", "''", "'"),
]
LETTERS = [
    *("a", "b", "A", "the", "The", "THE", "camelCase", "HTTPServer", "é", "É", "e\u0301", "ß"),
    *("İ", "ı", "ǅ", "ſ", "K", "Å", "ﬁ", "Σ", "ΟΔΟΣ", "ж", "Привет", "שלום", "مرحبا", "中", "中文"),
    *("が", "カ", "ｶﾞ", "ー", "한", "\u1112\u1161\u11ab", "का", "ที่", "Việt", "Ａ", "ʰ", "ª"),
    *("\U00010400", "\U00020000", "\U0001d400"),
]
PUNCTUATION = [
    *'.,!?-_/\\#$%&*+=<>|~^`@:;"()[]{}',
    *("...", "--", "//", "##", "->", "?!", ");", "…", "—", "“", "。", "，", "¿", "€", "©", "™"),
]
EMOJI = [
    *("😀", "🦙", "❤", "❤\ufe0f", "👍🏽", "🇯🇵", "1\ufe0f\u20e3", "👩\u200d💻"),
    "👨\u200d👩\u200d👧",
]
RARE = list("\u0378\ud7ff\ue000\uf8ff\ufdd0\U0001fffe\U00050000\U000f0000\U0010ffff")
NOTATION = ["Ġ", "Ċ", "Ġthe", "▁", "▁the", "▁▁", "##s", "<0x0A>", "<0x41>", "</w>", "@@", "Ã©", "Ā"]

ODD_CHARACTERS = list(
    dict.fromkeys([*WHITESPACE, *NEARLY_WHITESPACE, *CONTROLS, *FORMATS, *MARKS, *RARE, "▁", "😀"])
)
GROUPS = [
    LETTERS,
    [" "],
    WHITESPACE[:4] + SPACINGS,
    PUNCTUATION,
    DIGITS,
    CONTRACTIONS,
    WHITESPACE + NEARLY_WHITESPACE,
    MARKS,
    EMOJI,
    CONTROLS + FORMATS + RARE,
    NOTATION,
]
ALL = list(dict.fromkeys(atom for group in GROUPS for atom in group))

_NAMES = """
    constructor __proto__ prototype toString valueOf hasOwnProperty isPrototypeOf toLocaleString
    propertyIsEnumerable __defineGetter__ toJSON length size keys get then __class__ __dict__
    null NULL None nil undefined NaN nan inf Infinity -Infinity true false True False yes no ~ NA
    0 -0 00 007 0e0 1e5 1.0 0x10 1_000 -1 2147483648 4294967296 9007199254740993 EOF exit quit
    #version #version: # ## // -- -h --help @file [] {} [object unk UNK pad eos bos <eof>
"""
_ESCAPES = r"""
    \ \\ \n \t \r \0 \x41 \u0041 \ud83d \ud83d\ude00 \U0001F600 \N{DASH} \1 \g<0> \" " "" ' ` \'
    $& $1 $$ $` ${x} $(x) %s %d %n %% % %20 %0A %C3%A9 + {0} {{x}} {%x%} &amp; &lt; &#10; &nbsp;
    <b> </script> <!-- ]]> <br> .* (?i) [a- ^$ a|b "," ":" {"ids":[1]} a,b a;b ../ C:\new =?utf-8?
    http://a.b/c?d=e&f#g www.a.com a@b.c Ã© â€™ ï»¿ +AGE-
"""
RESERVED = [*_NAMES.split(), *_ESCAPES.split(), "\x1b[0m", "\x1a", "\x04", "\\\n", "\n.\n", "a\x08"]
"""Words and escapes that mean something to a host language or a serialisation."""


def near_spellings(content: str) -> list[str]:
    """Return texts that a careless matcher would take for `content`, or trip over."""
    middle = len(content) // 2
    head, tail = content[:middle], content[middle:]
    wide = "".join(chr(ord(c) + 0xFEE0) if "!" <= c <= "~" else c for c in content)
    found = [
        *(content[:-1], content[1:], content[1:-1], head, content.upper(), content.lower()),
        *(
            content.title(),
            wide,
            content[:1] + " " + content[1:],
            content[:-1] + " " + content[-1:],
        ),
        *(head + gap + tail for gap in (" ", "\n", "\u200b", "\0", "\u0301", "x", content)),
        *(content[:at] + "x" + content[at + 1 :] for at in (0, 1, middle, len(content) - 1)),
        *(content[:end] + content for end in (1, 2, middle, len(content) - 1)),
        *(content + content[start:] for start in (1, middle, len(content) - 1)),
        *(content.replace(old, new) for old, new in ("|｜", "｜|", "_ ", "_-", "▁ ", "▁_", "09")),
        *(content.replace("|", ""), content[:-1] + "0" + content[-1:], "\\" + content),
        content.replace("<", "&lt;").replace(">", "&gt;"),
    ]
    return [text for text in dict.fromkeys(found) if text and text != content]


def single_edits(content: str) -> list[str]:
    """Return `content` with one character dropped, doubled, changed or added, at each place."""
    return [
        content[:at] + new + content[at + 1 :]
        for at, old in enumerate(content[:40])
        for new in ("", old * 2, old.swapcase(), "x", "1", *(gap + old for gap in " \n\t_-0+"))
    ]
