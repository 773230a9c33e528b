"""One field's value as text, a list, answers or documents, however it was stored."""

import ast
import json
import math
import re
import unicodedata
import warnings
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any

from midsight.core.errors import InputError
from midsight.core.types import Document, check_text

MAX_DEPTH = 32

_STRING = r"""'(?:[^'\\]++|\\.?)*+'?|"(?:[^"\\]++|\\.?)*+"?"""
# Text such as "[1] Smith et al." or "[Music]" starts with a bracket too, but is no list.
_CONTAINER = re.compile(
    r"""[\[(\s]*[\[(]\s*(?:\{\s*)?['"“‘]|\{\s*['"].*\}$|\[(?:[-\d\s.,]|[Tt]rue|[Ff]alse)*\]$"""
    r"""|\[\s*(?:null|None|nan|(?:Document|array|np\.\w+)\()""",
    re.DOTALL,
)
# NumPy prints no commas between items, and Python would then join the strings into one.
_ITEM = re.compile(rf"""({_STRING}|[\]}})\d])(\s+(?=['"\[{{\d]|array\())?""", re.DOTALL)
_PLACEHOLDERS = frozenset(
    {"nan", "n/a", "#n/a", "null", "<na>", "#value!", "#ref!", "#div/0!", "#name?"}
)
_TEXTS = ("text", "pagecontent", "content", "contents", "passage", "paragraphtext", "body")


@lru_cache(4096)
def field_name(name: object) -> str:
    """A name without its case, spaces and punctuation: `User Input` and `user_input` agree."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def too_deep() -> InputError:
    return InputError(f"Values are nested past the limit of {MAX_DEPTH} levels. Flatten them.")


def check_depth(value: object) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        parts = [p.values() if type(p) is dict else p for p in level if type(p) in (dict, list)]
        if not parts:
            return
        level = [item for part in parts for item in part]  # type: ignore[attr-defined]
    raise too_deep()


def missing(value: object) -> bool:
    """None, NaN, or pandas' stand-ins for them."""
    if isinstance(value, float):
        return value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def blank(value: object) -> bool:
    return not value.strip() if isinstance(value, str) else missing(value)


def placeholder(value: object) -> bool:
    """Text that a spreadsheet or a DataFrame writes where there is no value."""
    return isinstance(value, str) and value.strip().casefold() in _PLACEHOLDERS


def as_text(value: object, what: str) -> str:
    """Strings as they are, and numbers in plain digits: a DataFrame turns 1901 into 1901.0."""
    if isinstance(value, str):
        return check_text(value, what)
    if missing(value):
        return ""
    if isinstance(value, Real | Decimal) and not isinstance(value, bool):
        return f"{Decimal(str(value)):f}".removesuffix(".0")
    if hasattr(value, "isoformat"):
        return str(value.isoformat()).removesuffix("T00:00:00")
    return check_text(value, what)


def _plainly_spaced(cell: str) -> str:
    """A list copied from a web page has no-break spaces between its items too."""
    if "\xa0" not in cell:
        return cell
    return re.sub(f"({_STRING})|\xa0", lambda found: found[1] or " ", cell, flags=re.DOTALL)


def structured(value: Any) -> Any:
    """Arrays as lists, and a cell that spells out a list or mapping as that list or mapping."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, tuple):
        return list(value)
    if not isinstance(value, str) or not _CONTAINER.match(cell := value.strip()):
        return value
    for parse in (lambda text: json.loads(text, strict=False), _python_literal):
        try:
            parsed = parse(_plainly_spaced(cell))
        except (RecursionError, MemoryError):
            raise too_deep() from None
        except (ValueError, SyntaxError, TypeError):
            continue
        check_depth(parsed)
        if isinstance(parsed, tuple):
            return list(parsed)
        return parsed if isinstance(parsed, list | dict) else value
    if cell[0] != "[":
        return value
    raise InputError(
        f"The cell {cell!r:.60} starts like a list but is not one in JSON or Python. Write it as "
        '["first", "second"]. A spreadsheet cuts cells at 32,767 characters.'
    )


class _Unwrap(ast.NodeTransformer):
    """Turns the printed form of an array, a set or LangChain's Document into a plain literal."""

    def visit_Call(self, node: ast.Call) -> Any:
        name = ast.unparse(node.func)
        if name == "Document":
            fields = [self.visit(keyword.value) for keyword in node.keywords]
            return ast.Dict([ast.Constant(keyword.arg) for keyword in node.keywords], fields)
        wraps = node.args and (name == "array" or name.startswith("np."))
        return self.visit(node.args[0]) if wraps else node

    def visit_Set(self, node: ast.Set) -> ast.List:
        return ast.List(list(map(self.visit, node.elts)))


def _python_literal(text: str) -> Any:
    separated = _ITEM.sub(lambda found: found[1] + "," * bool(found[2]), text)
    with warnings.catch_warnings(action="ignore"):  # about backslashes that escape nothing
        return ast.literal_eval(_Unwrap().visit(ast.parse(separated, mode="eval")))


def as_list(value: object) -> list[Any]:
    """A list as it is, nothing as an empty list, and anything else as a list of one."""
    value = structured(value)
    return value if isinstance(value, list) else [] if blank(value) else [value]


def as_fields(value: object, what: str) -> dict[str, Any]:
    """A mapping under its `field_name`s."""
    value = structured(value)
    if not isinstance(value, Mapping):
        raise InputError(f"{what} must be an object with named fields, not {value!r:.60}.")
    return {field_name(name): item for name, item in value.items()}


def inside(value: object) -> dict[str, Any]:
    """The fields of a mapping, or of a cell that spells one out. Anything else has none."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = structured(value)
    return as_fields(value, "A field") if isinstance(value, Mapping) else {}


def as_number(value: Any) -> float | None:
    """A finite number, or None for anything else."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def as_flag(value: object) -> bool:
    word = "" if missing(value) else str(value).strip().casefold()
    if word in ("true", "1", "1.0", "yes"):
        return True
    if word in ("false", "0", "0.0", "no", ""):
        return False
    raise InputError(f"Expected true or false, not {value!r:.60}.")


def as_answers(value: object) -> tuple[str, ...]:
    """Alternatives from a list, from SQuAD's objects, or joined by ` | ` as in SynthWiki."""
    value = structured(value)
    if isinstance(value, str):
        if placeholder(value):
            return ()
        if value.startswith("[") and value.endswith("]") and "," in value:
            raise InputError(f'The answers {value!r:.60} need quotation marks: ["one", "other"].')
        value = [value] if "\n" in value else re.split(r"\s\|\s", value)
    found: list[str] = []
    for item in as_list(value):
        if isinstance(item, Mapping):
            fields = as_fields(item, "An answer")
            if "text" not in fields:
                raise InputError("An answer is an object without a 'text'. Give it as a string.")
            item = fields["text"]
        for one in [item] if isinstance(item, str) else as_list(item):
            if isinstance(one, bool):
                found += ("yes", "true") if one else ("no", "false")
            else:
                found.append(as_text(one, "An answer").strip())
    return tuple(dict.fromkeys(filter(None, found)))


def as_passage(item: object) -> tuple[Document, Mapping[str, Any]]:
    """A document, and its other fields. `[title, [sentences]]` is HotpotQA's form."""
    if isinstance(item, Document):
        return item, {}
    if hasattr(item, "page_content"):
        item = vars(item)
    if isinstance(item, Mapping):
        fields = as_fields(item, "A document")
        name = next((name for name in _TEXTS if name in fields), None)
        if name is None:
            raise InputError(f"A document has no 'text', only {list(item)!r:.100}. Rename it.")
        if isinstance(fields.get("metadata"), Mapping):
            fields = {**as_fields(fields["metadata"], "The metadata"), **fields}
        text = as_text(fields[name], "A document's text")
        title = as_text(fields.get("title"), "A document's title")
        return Document(text, title, as_text(fields.get("date"), "A date") or None), fields
    if not isinstance(item, str) and isinstance(pair := structured(item), list):
        if len(pair) != 2 or not isinstance(sentences := structured(pair[1]), list):
            raise InputError(
                f"The document {pair!r:.60} is a list. Give a string, or an object with a 'text'."
            )
        text = " ".join(as_text(sentence, "A sentence").strip() for sentence in sentences)
        return Document(text, as_text(pair[0], "A document's title")), {}
    return Document(as_text(item, "A document")), {}
