"""An .xlsx file as the zip of XML parts that it is. A part that is not edited is copied byte for byte."""

import io
import posixpath
import zipfile
from collections.abc import Collection
from xml.etree.ElementTree import Element, TreeBuilder, tostring
from xml.parsers import expat

CONTENT_TYPES = "[Content_Types].xml"
PLAIN_WORKBOOK = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml"


class Package:
    def __init__(self, content: bytes) -> None:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            self._parts = {name: archive.read(name) for name in archive.namelist()}
        self._edited: dict[str, Element] = {}
        [self.workbook] = self.linked("", "officeDocument").values()

    def edited(self, name: str) -> Element:
        """A part, whose changes will be saved."""
        if name not in self._edited:
            self._edited[name] = _parsed(self._parts[name])
        return self._edited[name]

    def linked(self, source: str, kind: str) -> dict[str, str]:
        """The names of the parts of a `kind` to which the part `source` refers, by the ids that it uses for them."""
        links = _parsed(self._parts.get(_links_of(source), b"<none/>"))
        folder = posixpath.dirname(source)
        return {
            link.attrib["Id"]: posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/")
            for link in links
            if link.attrib["Type"].endswith(f"/{kind}")
        }

    def remove(self, kind: str) -> bool:
        """Removes the workbook's parts of a `kind`, and says whether it had any."""
        found = self.linked(self.workbook, kind)
        for identifier, name in found.items():
            self._parts.pop(name, None)
            self._parts.pop(_links_of(name), None)
            links, types = self.edited(_links_of(self.workbook)), self.edited(CONTENT_TYPES)
            links[:] = [link for link in links if link.get("Id") != identifier]
            types[:] = [each for each in types if each.get("PartName") != f"/{name}"]
        return bool(found)

    def remove_macros(self) -> bool:
        """Excel opens no file whose name ends in .xlsx if it is declared to have macros."""
        for each in self.edited(CONTENT_TYPES):
            if each.get("ContentType", "").endswith("macroEnabled.main+xml"):
                each.set("ContentType", PLAIN_WORKBOOK)
        return self.remove("vbaProject")

    def saved(self) -> bytes:
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, part in self._parts.items():
                archive.writestr(name, _serialised(self._edited[name]) if name in self._edited else part)
        return content.getvalue()


def child(parent: Element, tag: str, after: Collection[str] = ()) -> Element:
    """The `parent`'s element with that `tag`. If there is none, it is added."""
    found = parent.find(tag)
    return added(parent, tag, after) if found is None else found


def added(parent: Element, tag: str, after: Collection[str] = ()) -> Element:
    """A new element, `after` any with those tags. Excel takes another order for damage."""
    element = Element(tag)
    parent.insert(max((place for place, each in enumerate(parent, 1) if each.tag in after), default=0), element)
    return element


def _links_of(name: str) -> str:
    return posixpath.join(posixpath.dirname(name), "_rels", f"{posixpath.basename(name)}.rels")


def _parsed(xml: bytes) -> Element:
    """Keeps the namespaces' prefixes as they are spelt. ElementTree would rename them, and Excel refers to them."""
    builder = TreeBuilder()
    parser = expat.ParserCreate()
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    parser.Parse(xml, True)
    root = builder.close()
    if prefix := root.tag.rpartition(":")[0]:  # as in the <x:row> of .NET's libraries
        root.set("xmlns", root.attrib[f"xmlns:{prefix}"])
        for element in root.iter():
            element.tag = element.tag.removeprefix(f"{prefix}:")
    return root


def _serialised(root: Element) -> bytes:
    xml = tostring(root, "unicode").replace("\r", "&#13;")  # a bare return would be read as a line feed
    return f'<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n{xml}'.encode()
