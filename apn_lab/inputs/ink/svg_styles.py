"""The style of each element of an SVG file, from its attributes and its CSS."""

import re
from collections.abc import Iterable
from typing import Any
from xml.etree.ElementTree import Element

import cssselect2
import tinycss2

Style = dict[str, str]

INHERITED = (
    "color",
    "fill",
    "fill-opacity",
    "stroke",
    "stroke-dasharray",
    "stroke-opacity",
    "stroke-width",
    "visibility",
)
NOT_INHERITED = ("clip-path", "display", "opacity", "transform", "transform-origin")
# An animation that sets one of these to anything but a hiding value shows its element.
SHOWING = ("display", "opacity", "stroke", "stroke-opacity", "stroke-width", "visibility")
HIDING = re.compile(r"none|hidden|transparent|[0.]*(px|%)?")


def declarations(content: Any, important: bool = False) -> Style:
    """The properties that a block of CSS sets with `!important`, or those that it sets without."""
    style = {}
    for entry in tinycss2.parse_blocks_contents(content, skip_comments=True):
        if entry.type == "declaration" and entry.important == important:
            style[entry.lower_name] = tinycss2.serialize(entry.value).strip()
    return style


def showing_values(frames: Iterable[Style]) -> Style:
    """The last value in an animation's frames that shows an element, for each property."""
    style = {}
    for frame in frames:
        for name, value in frame.items():
            if name in SHOWING and not HIDING.fullmatch(value):
                style[name] = value
    return style


def read_sheets(root: Element) -> tuple[cssselect2.Matcher, dict[str, Style]]:
    """The rules of a file's <style> elements, and what each of its @keyframes shows."""
    matcher = cssselect2.Matcher()
    animations = {}
    text = "\n".join(sheet.text or "" for sheet in root.iter("style"))
    for rule in tinycss2.parse_stylesheet(text, skip_comments=True, skip_whitespace=True):
        if rule.type == "qualified-rule":
            try:
                selectors = cssselect2.compile_selector_list(rule.prelude)
            except cssselect2.SelectorError:
                continue  # as a browser does
            blocks = (declarations(rule.content), declarations(rule.content, important=True))
            for selector in selectors:
                matcher.add_selector(selector, blocks)
        elif rule.type == "at-rule" and rule.lower_at_keyword == "keyframes":
            frames = tinycss2.parse_rule_list(rule.content or [])
            blocks_of_frames = [frame.content for frame in frames if frame.type == "qualified-rule"]
            name = tinycss2.serialize(rule.prelude).strip()
            animations[name] = showing_values(declarations(block) for block in blocks_of_frames)
    return matcher, animations


def animated_values(element: Element, style: Style, animations: dict[str, Style]) -> Style:
    """What an element's CSS animations and its <animate> and <set> children show at some time."""
    names = re.split(r"[\s,]+", f"{style.get('animation', '')} {style.get('animation-name', '')}")
    frames = [animations[name] for name in names if name in animations]
    for child in element:
        if child.tag in ("animate", "set"):
            for value in child.get("values", child.get("to", "")).split(";"):
                frames.append({child.get("attributeName", ""): value.strip()})
    return showing_values(frames)


def declared_styles(root: Element) -> dict[Element, Style]:
    """What is declared for each element itself, by the cascade of CSS, before any inheritance."""
    matcher, animations = read_sheets(root)
    styles = {}
    for wrapper in cssselect2.ElementWrapper.from_xml_root(root).iter_subtree():
        element = wrapper.etree_element
        inline = element.get("style", "")
        matches = matcher.match(wrapper)  # from the weakest selector to the strongest
        blocks = [payload for _, _, pseudo_element, payload in matches if pseudo_element is None]
        blocks.append((declarations(inline), declarations(inline, important=True)))

        style = {name: value.strip() for name, value in element.items()}
        for ordinary, _ in blocks:
            style |= ordinary
        style |= animated_values(element, style, animations)
        for _, important in blocks:
            style |= important
        styles[element] = {
            name: style[name]
            for name in INHERITED + NOT_INHERITED
            if style.get(name, "inherit") not in ("inherit", "")
        }
    return styles
