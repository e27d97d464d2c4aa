"""YAML as people mean it when they type settings."""

import re
from collections.abc import Collection
from typing import Any

import yaml
from yaml.constructor import ConstructorError

_DECIMAL = re.compile(r"[-+]?\d+(_\d+)*")


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"{key.value} is given twice"
                    raise ConstructorError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _integer(loader: _Loader, node: yaml.ScalarNode) -> int | str:
    # To YAML 1.1, 010 is 8 and 1:10 is 70.
    return int(node.value) if _DECIMAL.fullmatch(node.value) else str(node.value)


_Loader.add_constructor("tag:yaml.org,2002:int", _integer)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def load_yaml(content: str | bytes, *, text_keys: Collection[str] = ()) -> Any:
    """Whole numbers are decimal, dates stay text, and a repeated key is a `yaml.YAMLError`.

    The values of `text_keys` stay as typed: a path such as `1.10` or `no` is no number or truth.
    """
    loader = _Loader(content)
    root = loader.get_single_node()
    for key, value in root.value if isinstance(root, yaml.MappingNode) else ():
        if key.value in text_keys and not value.tag.endswith(":null"):
            for node in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                if isinstance(node, yaml.ScalarNode):
                    node.tag = loader.DEFAULT_SCALAR_TAG
    return root and loader.construct_document(root)
