"""The admin's forms as a browser sends them: whatever the page's inputs hold, with something typed over it."""

from html.parser import HTMLParser

from django.urls import reverse


def url(target, view):
    arguments = [] if isinstance(target, type) else [target.pk]
    return reverse(f"admin:{target._meta.app_label}_{target._meta.model_name}_{view}", args=arguments)


class _Inputs(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.values, self._select, self._textarea = {}, None, None
        self.feed(html[html.index("<main") :])

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        name, kind = given.get("name"), given.get("type")
        if tag == "select":
            self._select = name
        elif tag == "option" and "selected" in given:
            self.values.setdefault(self._select, []).append(given["value"])
        elif tag == "textarea":
            self._textarea, self.values[name] = name, [""]
        elif tag == "input" and name and kind not in ("submit", "file") and "disabled" not in given:
            if kind != "checkbox":
                self.values.setdefault(name, []).append(given.get("value") or "")
            elif "checked" in given:
                self.values[name] = ["on"]

    def handle_data(self, data):
        if self._textarea:
            self.values[self._textarea] = [data.removeprefix("\n").replace("\n", "\r\n")]

    def handle_endtag(self, tag):
        self._textarea = None


def inputs(page):
    return _Inputs(page.text).values


def send(page, typed=None, **more):
    """Posts the page's form again. A value of None takes a tick away."""
    data = {name: value for name, value in (inputs(page) | (typed or {}) | more).items() if value is not None}
    return page.client.post(page.wsgi_request.get_full_path(), data)


def errors(answer):
    return {} if answer.status_code == 302 else answer.context["adminform"].form.errors or {"inline": "errors"}


def save(client, target, **typed):
    """The errors of a model's form."""
    return errors(send(client.get(url(target, "add" if isinstance(target, type) else "change")), typed))


def preview_and_save(page, typed=None):
    """On the tree editor, the import page or a revision's."""
    previewed = send(page, typed, preview="")
    assert "previewed" in inputs(previewed), previewed.text[previewed.text.index("<main") :][:3000]
    assert send(previewed, save="").status_code == 302
    return previewed


def tree_errors(page):
    draft = page.context["draft"]
    found = {f"{row.name}.{key}": error for row in draft.rows for key, error in row.errors.items()}
    return found | ({"": draft.error} if draft.error else {})
