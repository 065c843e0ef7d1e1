"""The CSS cascade: which of a page's declarations wins for each element.

A recording does not say how wide the window was, or where the pointer was. A rule that depends on
such things is *conditional*: it never hides text, and it cancels any hiding that it would override.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import cssselect2  # type: ignore[import-untyped]
import tinycss2  # type: ignore[import-untyped]

from stillframe._core.evidence.audit.visibility.styles import (
    CssDeclaration,
    Style,
    Token,
    default_style,
    parse_css,
    parse_inline_style,
    select_declarations,
)
from stillframe._core.evidence.audit.visibility.text_nodes import PageDeadline, UnreadablePage
from stillframe._core.evidence.base.log import logger

# Pseudo-classes that the markup alone decides, and pseudo-elements in their one-colon spelling.
_STATIC_PSEUDO_CLASSES = frozenset(
    {"root", "empty", "link", "any-link", "enabled", "disabled"}
    | {f"{which}-{what}" for which in ("first", "last", "only") for what in ("child", "of-type")}
    | {"before", "after", "first-line", "first-letter"}
)
# Matches every element, and has the specificity of any other pseudo-class.
_ANY_STATE = "nth-child(n)"
_CONDITIONAL_AT_RULES = ("supports", "container", "scope")
_MAX_NESTING = 16
_MAX_SELECTOR_LENGTH = 4000


class _RuleScope(NamedTuple):
    """What surrounds a rule in its style sheet."""

    is_conditional: bool = False
    layer: tuple[str, ...] = ()
    selectors: tuple[str, ...] = ()
    """Those of the enclosing style rule."""
    depth: int = 0


class _StyleRule(NamedTuple):
    declarations: list[CssDeclaration]
    is_conditional: bool
    layer_rank: tuple[float, ...]


class Cascade:
    """The style sheets of one page."""

    def __init__(self, deadline: PageDeadline) -> None:
        self._deadline = deadline
        self._matcher = cssselect2.Matcher()
        self._layer_order: dict[tuple[str, ...], int] = {}

    def add_style_sheet(self, css: str, media: str = "") -> None:
        applies = _evaluate_media(parse_css(media))
        if applies is not False:
            rules = tinycss2.parse_stylesheet(parse_css(css))
            self._add_block(rules, _RuleScope(is_conditional=applies is None))

    def wrap_root(self, root: Element) -> Any:
        """The root as cssselect2 needs it, with a deadline on each walk that a selector makes."""
        deadline = self._deadline

        # The library's own versions recurse, and keep a tuple for each element.
        class BoundedElement(cssselect2.ElementWrapper):  # type: ignore[misc]
            @property
            def ancestors(self) -> Iterator[Any]:
                return _follow(self, "parent", deadline)

            @property
            def previous_siblings(self) -> Iterator[Any]:
                return _follow(self, "previous", deadline)

            def iter_children(self) -> Any:
                deadline.check()
                return super().iter_children()

        return BoundedElement.from_html_root(root)

    def compute_style(self, element: Any) -> Style:
        """The winning value of each property that is set on this element itself."""
        attributes = element.etree_element.attrib
        # In ascending priority: importance, inline or not, layer, then specificity and order.
        ranked: list[tuple[tuple[object, ...], CssDeclaration, bool]] = []
        for _, _, _, rule in self._matcher.match(element):
            for declaration in rule.declarations:
                layer = rule.layer_rank
                if declaration.is_important:
                    layer = tuple(-rank for rank in layer)
                priority = declaration.is_important, False, layer
                ranked.append((priority, declaration, rule.is_conditional))
        for declaration in parse_inline_style(attributes):
            ranked.append(((declaration.is_important, True, ()), declaration, False))
        ranked.sort(key=lambda item: item[0])  # Stable, and the matcher has sorted by the rest.
        style = default_style(attributes)
        for _, (name, value, _), is_conditional in ranked:
            if not is_conditional:
                style[name] = value
            elif not _is_same_value(style.get(name), value):
                style[name] = None
        return style

    def _add_block(self, nodes: list[Token], scope: _RuleScope) -> None:
        if scope.depth > _MAX_NESTING:
            raise UnreadablePage("a style sheet nests too deep")
        if declarations := select_declarations(nodes):
            for selector in scope.selectors:
                self._add_rule(selector, declarations, scope)
        for node in nodes:
            self._deadline.check()
            inner = None
            if node.type == "qualified-rule":
                inner = scope._replace(selectors=_resolve_selectors(node.prelude, scope.selectors))
            elif node.type == "at-rule":
                inner = self._enter_at_rule(node, scope)
            if inner and node.content:
                contents = tinycss2.parse_blocks_contents(node.content)
                self._add_block(contents, inner._replace(depth=scope.depth + 1))

    def _enter_at_rule(self, rule: Token, scope: _RuleScope) -> _RuleScope | None:
        """The scope of the rules inside an at-rule, or None if they never apply on a screen."""
        if rule.lower_at_keyword == "layer":
            layer = scope.layer
            for tokens in _split_at_commas(rule.prelude):
                name = tinycss2.serialize(tokens).strip() or f"unnamed {len(self._layer_order)}"
                layer = (*scope.layer, *name.split(".", _MAX_NESTING))
                for length in range(1, len(layer) + 1):
                    self._layer_order.setdefault(layer[:length], len(self._layer_order))
            return scope._replace(layer=layer)
        if rule.lower_at_keyword == "media":
            applies = _evaluate_media(rule.prelude)
            if applies is not None:
                return scope if applies else None
        elif rule.lower_at_keyword not in _CONDITIONAL_AT_RULES:
            return None
        return scope._replace(is_conditional=True)

    def _add_rule(
        self, selector: str, declarations: list[CssDeclaration], scope: _RuleScope
    ) -> None:
        self._deadline.check()
        try:
            [compiled] = cssselect2.compile_selector_list(selector)
        except (cssselect2.SelectorError, NotImplementedError, SyntaxError, ValueError):
            logger.debug("Skipped a CSS selector that is invalid or not supported")
            return
        if compiled.pseudo_element:
            return
        ranks = [self._layer_order[scope.layer[: end + 1]] for end in range(len(scope.layer))]
        # Rules outside any layer come after those in one.
        layer_rank = (*ranks, float("inf"))
        is_conditional = scope.is_conditional or _ANY_STATE in selector
        compiled.test = partial(_test_in_time, compiled.test, self._deadline)
        self._matcher.add_selector(compiled, _StyleRule(declarations, is_conditional, layer_rank))


def _test_in_time(test: Any, deadline: PageDeadline, element: Any) -> Any:
    deadline.check()
    return test(element)


def _follow(element: Any, link: str, deadline: PageDeadline) -> Iterator[Any]:
    deadline.check()
    while (element := getattr(element, link)) is not None:
        yield element


def _is_same_value(first: Token | None, second: Token | None) -> bool:
    return first is not None and second is not None and first.serialize() == second.serialize()


def _evaluate_media(queries: list[Token]) -> bool | None:
    """Whether a media query list applies on a screen. None if that depends on the screen."""
    results = [_evaluate_media_query(query) for query in _split_at_commas(queries)]
    if True in results:
        return True
    return None if None in results else False


def _evaluate_media_query(query: list[Token]) -> bool | None:
    words = {token.lower_value for token in query if token.type == "ident"}
    media_types = words - {"only", "not", "and", "or"}
    is_negated = "not" in words
    if media_types - {"screen", "all"}:
        return is_negated
    if any(token.type == "() block" for token in query):
        return None
    return not is_negated


def _resolve_selectors(prelude: list[Token], parents: Sequence[str]) -> tuple[str, ...]:
    """A rule's selectors as text, with any enclosing rule's selectors written in."""
    parent = f":is({','.join(parents)})" if parents else ":root"
    selectors = []
    for tokens in _split_at_commas(prelude):
        selector = _serialize_selector(tokens).strip()
        if parents and "&" not in selector:
            selector = f"& {selector}"
        if len(selector) + selector.count("&") * len(parent) > _MAX_SELECTOR_LENGTH:
            raise UnreadablePage("a selector is too long")
        selectors.append(selector.replace("&", parent) if parents else selector)
    return tuple(selectors)


def _serialize_selector(tokens: list[Token]) -> str:
    """A selector as text, with each state such as `:hover` replaced by one that always matches."""
    parts = []
    for index, token in enumerate(tokens):
        colons = [before == ":" for before in tokens[max(index - 2, 0) : index]]
        is_pseudo_class = token.type == "ident" and colons in ([True], [False, True])
        if is_pseudo_class and token.lower_value not in _STATIC_PSEUDO_CLASSES:
            parts.append(_ANY_STATE)
        elif token.type == "function":
            parts.append(f"{token.lower_name}({_serialize_selector(token.arguments)})")
        else:
            parts.append(token.serialize())
    return "".join(parts)


def _split_at_commas(tokens: list[Token]) -> list[list[Token]]:
    groups: list[list[Token]] = [[]]
    for token in tokens:
        if token == ",":
            groups.append([])
        else:
            groups[-1].append(token)
    return groups
