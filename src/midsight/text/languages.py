"""The closed classes of words that give a reply its logic, and which language a text is in.

Function words are those of bm25s. Numbers, months, units and currencies come from Unicode's CLDR.
"""

import re
import unicodedata
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

from midsight.text.matching import words


class Kind(StrEnum):
    """What a term is. Each is one character, so that a pattern can read a row of terms."""

    WORD = "w"
    CODE = "c"
    """Letters with digits or signs: B7, C++, 4.10.2."""
    NUMBER = "n"
    ORDINAL = "o"
    DATE = "d"
    TIME = "t"
    FUNCTION = "f"
    NOT = "!"
    AND = "&"
    OR = "|"
    SO = ">"
    """Leads to a conclusion or a correction."""
    ASIDE = "<"
    """Opens a subordinate clause."""
    ANSWER = "A"
    SOURCE = "S"
    COMMA = ","
    COLON = ":"
    BREAK = ";"
    OPEN = "("
    CLOSE = ")"
    END = "."
    BULLET = "*"


@dataclass(frozen=True)
class Language:
    """Each class is words parted by spaces. `_` joins the words of a phrase."""

    code: str
    name: str
    """As bm25s and Snowball know it."""
    yes: str
    no: str
    negators: str
    ands: str
    ors: str
    conclusions: str
    asides: str
    answers: str
    sources: str
    function: str = ""
    """Beyond those of bm25s. Where it has none, these also tell the language."""
    content: str = ""
    """Of those of bm25s, the ones that can make an answer wrong."""
    endings: str = ""
    """Particles that are written onto a word, where Snowball has no stemmer to take them off."""

    def classes(self) -> dict[Kind, str]:
        return {
            Kind.FUNCTION: self.function,
            Kind.WORD: self.content,
            Kind.AND: self.ands,
            Kind.OR: self.ors,
            Kind.SO: self.conclusions,
            Kind.ASIDE: self.asides,
            Kind.ANSWER: self.answers,
            Kind.SOURCE: self.sources,
            Kind.NOT: self.negators,
        }


# fmt: off
ENGLISH = Language(
    "en", "english", "yes", "no",
    "not no never neither nor none cannot unable rather_than instead_of unlike incorrect wrong",
    "and", "or either maybe perhaps possibly alternatively",
    "so therefore thus hence but however actually wait correction",
    "because since while whereas although though which who that where when until if not_only",
    "answer", "document doc passage source result context excerpt chunk snippet reference",
    "one could would might must may also think believe say says said according based given",
    "before after above below over under up down more most few off out against",
)
LANGUAGES = (
    ENGLISH,
    Language(
        "de", "german", "ja", "nein", "nicht kein keine keinen keiner nie weder statt falsch",
        "und", "oder entweder vielleicht", "also daher deshalb somit sondern aber jedoch",
        "weil da während obwohl dass wenn nicht_nur", "antwort", "dokument quelle passage",
        "laut lautet wurde wurden", "vor nach über unter ohne",
    ),
    Language(
        "fr", "french", "oui", "non", "pas non jamais ni aucun aucune plutôt_que", "et",
        "ou soit peut_être", "donc ainsi mais cependant", "car parce tandis qui que si",
        "réponse", "document source passage", "selon",
    ),
    Language(
        "es", "spanish", "sí", "no", "no nunca ni ningún ninguna en_lugar_de", "y",
        "o quizás tal_vez", "así_que por_tanto pero sino", "porque mientras aunque que",
        "respuesta", "documento fuente pasaje", "según", "antes sin",
    ),
    Language(
        "pt", "portuguese", "sim", "não", "não nunca nem nenhum nenhuma em_vez_de", "e",
        "ou talvez", "portanto logo mas porém", "porque enquanto embora que", "resposta",
        "documento fonte", "", "depois sem",
    ),
    Language(
        "it", "italian", "sì", "no", "non mai né nessun nessuna invece_di", "e", "o oppure forse",
        "quindi dunque ma però", "perché mentre sebbene che", "risposta", "documento fonte",
    ),
    Language(
        "nl", "dutch", "ja", "nee", "niet geen nooit noch", "en", "of misschien",
        "dus daarom maar echter", "omdat terwijl hoewel", "antwoord", "document bron",
        "volgens", "na zonder",
    ),
    Language(
        "ru", "russian", "да", "нет", "не нет ни никогда", "и", "или либо возможно",
        "поэтому итак значит а но", "потому хотя который что если", "ответ",
        "документ источник", "согласно", "до после без",
    ),
    Language(
        "pl", "polish", "tak", "nie", "nie nigdy ani brak zamiast", "i oraz", "lub albo",
        "więc zatem ale lecz", "ponieważ że który jeśli", "odpowiedź", "dokument źródło",
        "jest są się w z na od dla ma przez czy ile kto kiedy gdzie jak jaki jaka jakie według",
    ),
    Language(
        "sv", "swedish", "ja", "nej", "inte ej aldrig ingen inget inga varken", "och",
        "eller kanske", "alltså därför men utan", "eftersom medan som att", "svar svaret",
        "dokument källa", "enligt", "efter över under",
    ),
    Language(
        "tr", "turkish", "evet", "hayır", "değil değildir yok yoktur", "ve", "veya ya_da belki",
        "dolayısıyla ama ancak", "çünkü eğer", "cevap yanıt", "belge kaynak", "göre",
    ),
    Language(
        "id", "indonesian", "ya", "tidak bukan", "tidak bukan belum", "dan", "atau mungkin",
        "jadi tetapi namun melainkan", "karena bahwa jika", "jawaban jawabannya", "dokumen sumber",
        "yang di ke dari pada itu ini ada adalah untuk oleh apa siapa berapa kapan mana menurut",
    ),
    Language(
        "ar", "arabic", "نعم", "لا", "لا لم لن ليس ليست", "و", "أو ربما", "لذلك إذن لكن بل",
        "لأن أن الذي التي", "الإجابة الجواب", "المستند الوثيقة المصدر", "في من إلى على عن هو هي",
    ),
    Language(
        "hi", "hindi", "हाँ हां", "नहीं", "नहीं न", "और", "या शायद", "इसलिए लेकिन बल्कि",
        "क्योंकि कि जो", "उत्तर जवाब", "दस्तावेज़ स्रोत", "है हैं था थी का की के को में से पर ने",
    ),
    Language(
        "ko", "", "예 네", "아니요 아니오", "아닙니다 아니다 아니라 아닌 않 않다 없 없다", "및",
        "또 혹", "따라서 그래서 하지만", "때문", "답 정답 답변", "문서 출처",
        endings="은 는 이 가 을 를 의 에 에서 으로 로 와 과 입니다 이다 습니다 예요 에요 였 었",
    ),
    Language(
        "zh", "", "是 是的 对", "不 不是 否", "不 没 并非 未 无法 而非", "和 与 及", "或 或者 还是",
        "所以 因此 但 而", "因为 虽然 如果 不仅 不过", "答案", "文档 文件 资料",
        "的 了 是 在 有 为 于 根据 可能",
    ),
    Language(
        "ja", "", "はい", "いいえ", "ない ません なく", "", "または あるいは",
        "したがって しかし", "ので", "答え 回答", "文書 資料 ドキュメント",
        "は が の に を で です あり ます",
    ),
    Language(
        "th", "", "ใช่", "ไม่ ไม่ใช่", "ไม่", "และ", "หรือ", "ดังนั้น แต่", "เพราะ ซึ่ง",
        "คำตอบ", "เอกสาร", "คือ ใช่",
    ),
)
# fmt: on
_BY_CODE = {language.code: language for language in LANGUAGES}
_SCRIPTS = {
    "ja": "[\u3040-\u30ff]",
    "zh": "[\u3400-\u9fff]",
    "th": "[\u0e00-\u0e7f]",
    # These part their words, so a word counts by its last letter.
    "ko": r"[\uac00-\ud7a3]\b",
    "ru": r"[\u0400-\u04ff]\b",
    "ar": r"[\u0620-\u06d3]\b",
    "hi": r"[\u0900-\u0963](?![\u0900-\u0963])",
}


def language_of(text: str) -> Language:
    """By script, or else by function words. English where nothing speaks for another."""
    found = words(text)
    for code, script in _SCRIPTS.items():
        if len(re.findall(script, text)) > len(found) / 8:
            return _BY_CODE[code]
    distinct = {unaccented(word) for word in found if len(word) > 1}
    return max(LANGUAGES, key=lambda language: len(distinct & function_words(language)))


@cache
def function_words(language: Language) -> frozenset[str]:
    from bm25s import stopwords

    name = "EN_PLUS" if language is ENGLISH else language.name.upper()
    listed = getattr(stopwords, f"STOPWORDS_{name}", language.function.split())
    stumps = {word.removesuffix("'t") for word in listed if word.endswith("'t")}  # "won", "don"
    return frozenset(unaccented(word) for word in listed if word not in stumps)


def unaccented(word: str) -> str:
    """In lower case, and without the accents of Latin letters."""
    if word.isascii():
        return word.lower()
    apart = unicodedata.normalize("NFD", word.casefold())
    return unicodedata.normalize("NFC", re.sub("(?<=[a-z])[\u0300-\u036f]+", "", apart))
