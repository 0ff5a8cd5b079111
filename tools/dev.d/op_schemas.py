"""Prints parser/model/op_schemas.inc from the operators that the installed PyTorch declares."""

import importlib
import textwrap
from collections import defaultdict
from typing import Any

torch = importlib.import_module("torch")
NAMESPACES = ("aten::", "_c10d_functional::")
WIDTH = 110


def letter(argument: Any) -> str:
    """See the patterns of op_schemas.c."""
    kind, is_optional = argument.type, isinstance(argument.type, torch.OptionalType)
    if is_optional:
        kind = kind.getElementType()
    is_written = argument.alias_info is not None and argument.alias_info.is_write
    if isinstance(kind, torch.TensorType):
        upper = "W" if is_written else "T"
    elif kind.isSubtypeOf(torch.ListType.ofTensors()):
        upper = "X" if is_written else "L"
    else:
        return "."
    return upper.lower() if is_optional else upper


def main() -> None:
    names = defaultdict(set)
    for schema in torch._C._jit_get_all_schemas():
        pattern = "".join(map(letter, schema.arguments))
        written = [index for index, each in enumerate(pattern) if each in "WXwx"]
        follows_convention = written == [0] and schema.name.endswith("_")
        if schema.name.startswith(NAMESPACES) and written and not follows_convention:
            names[pattern].add(schema.name.replace("aten::", ""))
    print(f"/* From the declarations of PyTorch {torch.__version__}, by tools/dev.d/op_schemas.py. */")
    for pattern in sorted(names):
        lines = textwrap.wrap(" ".join(sorted(names[pattern])), WIDTH - len(pattern))
        texts = '"\n    " '.join(lines)
        print(f'{{"{pattern}", " {texts} "}},')


if __name__ == "__main__":
    main()
