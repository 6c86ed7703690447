"""Keeps secrets and home folders out of records, reports and pages, since people share those."""

import os
import re
from collections.abc import Sequence

HIDDEN = "***"
# A name that ends in one of these words, as API_KEY and --hf-token do, and --max-tokens does not.
_SECRET_NAME = (
    r"(?:[\w.-]*(?:(?<![a-z])(?:key|pass|pwd?|pat|auth|sig|creds?|dsn)|token|secret|passw(?:or)?d|passphrase"
    r"|(?:api|access|secret|private)key|credentials?|authorization|signature|cookie)(?:[_-](?:id|value|base))?)"
)
_VALUE = r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s"';&|)\\])+"""
_SECRET_OPTION = re.compile(rf"-{_SECRET_NAME}", re.IGNORECASE)
_LOGIN_OPTIONS = ("-u", "--user")
# In each of these, the first group stays and the rest is hidden. They are slow to compile, and seldom needed.
_BEARER = r"(\b(?:Bearer|Authorization: *\w+) +)[\w.~+/=-]{4,}"
_KNOWN_FORMS = (
    r"(://)[^\s/]+(?=@)",
    r"()\b(?:hf_|sk-|gh[pousr]_|github_pat_|glpat-|xox[abp]-|AKIA|AIza|eyJ)(?=[\w.-]*(?-i:[A-Z\d]))[\w.-]{16,}",
)
_SECRETS = (
    _BEARER,
    rf"((?<![\w.-]){_SECRET_NAME}=){_VALUE}",
    rf"((?<![\w.-])-{_SECRET_NAME}(?:[\"'], *|(?:\s|\\\n)+))(?!-){_VALUE}",
    rf"""((?<![\w.-]){_SECRET_NAME}(?:["'\]]+ *[:=]| +=) *)(?:"[^"]*"|'[^']*')""",
    rf"""((?<![\w.-])(?:x-{_SECRET_NAME}|api-key|cookie): *)[^\s"']+""",
    *_KNOWN_FORMS,
)
_WHOLE_ASSIGNMENT = re.compile(r"((?:--?[\w-]+=)?[+~]*[A-Za-z_][\w./@]*=).*", re.DOTALL)
_SECRET_SETTING = re.compile(rf"([-+]*{_SECRET_NAME}=).*", re.DOTALL | re.IGNORECASE)
# An assignment within a line of shell.
_INNER_ASSIGNMENT = re.compile(rf"""((?<![^\s;&|("'])[+~]*[A-Za-z_][\w./]*=){_VALUE}""")
_NAME = r"""[^\s/\\:"'`,;)\]]+"""
_HOMES = (
    rf"(?:/[\w.-]+){{0,3}}/(?:home\d*|Users)/{_NAME}|/root"
    rf"|[A-Za-z]:[\\/]+Users[\\/]+(?:[\w .-]+(?=[\\/])|{_NAME})"
)
# A comment or a string literal of Python. A quoted line may end before its literal does.
_PYTHON_TEXT = (
    r"(?P<lead>#|(?:\b(?i:[bfru]{1,2}))?(?P<quote>\"{3}|'{3}|(?P<short>[\"'])))"
    r"(?P<text>(?(quote)(?:\\[\s\S]|(?!(?P=quote))(?(short).|[\s\S]))*|.*))(?P<end>(?(quote)(?P=quote)?))"
)
# The code before a literal that is a secret: an assignment, an entry, or the default of a setting.
_BEFORE_SECRET = (
    rf"""(?:(?<![\w.-]){_SECRET_NAME}(?: *: *[\w.|\[\] ]+?)? *:?=|["']{_SECRET_NAME}["'](?:\] *=| *:)"""
    rf"""|(?:env|environ\.\w+)\(\s*["']{_SECRET_NAME}["'],"""
    rf"""|["']--{_SECRET_NAME}["'],[^()]*default *=)[\s(\\]*"""
)
_LOOK_BACK = 200
# Comments and docstrings can hold code, so there too a name alone makes no secret.
_SECRETS_IN_PROSE = (rf"""({_BEFORE_SECRET}(["']))(?:(?!\2).)+(?=\2)""", _BEARER, *_KNOWN_FORMS)


def public_command(words: Sequence[str]) -> tuple[str, ...]:
    """Hide the value of every assignment, and of each option that looks like a secret."""
    public = []
    for before, word in zip(["", *words], words, strict=False):
        is_value = _SECRET_OPTION.fullmatch(before) and not word.startswith("--")
        found = _WHOLE_ASSIGNMENT.fullmatch(word) or _SECRET_SETTING.fullmatch(word)
        if is_value or (before in _LOGIN_OPTIONS and re.fullmatch(r"[\w.@-]+:\S+", word)):
            public.append(HIDDEN)
        elif found and not re.fullmatch(r"-[a-z]*c", before):  # After -c comes a line of shell.
            public.append(public_message(found[1] + HIDDEN))
        else:
            public.append(_INNER_ASSIGNMENT.sub(rf"\1{HIDDEN}", public_message(word)))
    return tuple(public)


def public_message(text: str) -> str:
    """Hide what looks like a secret, and shorten home folders to `~`."""
    for pattern in _SECRETS:
        text = re.sub(pattern, rf"\1{HIDDEN}", text, flags=re.IGNORECASE)
    return without_home(text)


def public_code(code: str) -> str:
    """Hide secrets and home folders in Python source. Only literals and comments change. No line moves."""
    secret_end = None

    def public(found: re.Match[str]) -> str:
        nonlocal secret_end
        lead, text, start = found["lead"], found["text"], found.start()
        # Adjacent literals are one.
        is_secret = found["quote"] and (
            (secret_end is not None and re.fullmatch(r"[\s\\]*", code[secret_end:start]))
            or re.search(rf"{_BEFORE_SECRET}\Z", code[max(0, start - _LOOK_BACK) : start], re.IGNORECASE)
        )
        secret_end = found.end() if is_secret else None
        if is_secret and not ("f" in lead.lower() and "{" in text):
            return lead + re.sub(r".+", HIDDEN, text) + found["end"]
        for pattern in _SECRETS if found["short"] else _SECRETS_IN_PROSE:
            text = re.sub(pattern, _unless_placeholder, text, flags=re.IGNORECASE)
        return lead + without_home(text) + found["end"]

    return re.sub(_PYTHON_TEXT, public, code)


def _unless_placeholder(found: re.Match[str]) -> str:
    value = found[0].removeprefix(found[1])
    return found[0] if re.search(r"\{.*\}|^%[(\w]|\n", value) else found[1] + HIDDEN


def without_home(text: str) -> str:
    """Replace home folders by `~`.

    The dump may be from another machine, so the usual places count as well as this user's own.
    """
    own = os.path.expanduser("~").rstrip("/\\")
    homes = f"{re.escape(own)}|{_HOMES}" if len(own) > 1 else _HOMES
    return re.sub(rf"(?:(?<![\w.~/-])|(?<=://))(?:{homes})(?![\w-])", "~", text)
