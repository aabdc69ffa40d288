"""Follows every link among some pages, as a browser would from disk."""

import html
import io
import posixpath
import re
import zipfile


def members_of(pack):
    with zipfile.ZipFile(io.BytesIO(pack)) as members:
        return {name: members.read(name) for name in members.namelist()}


def dead_links(files):
    dead = []
    for name in (each for each in files if each.endswith(".html")):
        page = files[name].decode()
        if name.endswith("evidently.html"):  # its script has links of its own
            viewer = "".join(re.findall(r'<script src="[^"]*"', page))
            page = page.partition("<body>")[2].partition("<script")[0] + viewer
        for link in re.findall(r'(?:<a href="|<script src="|; url=)([^"]*)"', page):
            path, _, anchor = html.unescape(link).partition("#")
            target = posixpath.normpath(posixpath.join(posixpath.dirname(name), path)) if path else name
            if target not in files or (anchor and f'id="{anchor}"'.encode() not in files[target]):
                dead.append((name, link))
    return dead
