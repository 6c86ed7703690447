"""In Python source, only literals and comments can hold a secret. The rest is shown as it is."""

import pytest

from ngtf_viewer.privacy import public_code

TOKEN = "hf_" + "aB3" * 8


@pytest.mark.parametrize(
    "code",
    [
        "self.a = Linear(4, 4, key=key); b = Conv(key=ks[0])",
        "model = Net(key=jax.random.key(0))  # or key=other",
        "y = attend(query=q, key=k, token=tokens[0]) -key / (a)/root",
        'if key == "mlp": print(f"key={key}", "token=%s" % token)',
        'key = f"layer_{n}"',
        'token = os.environ["HF_TOKEN"]',
        'names = ["key", "value"]; password = ""',
        "hf_model_Config_for_training = 1",
        '"""It\'s used as Net(key=key).\n\n# Notes\n"""\nf(key=key)',
        "#" * 5000 + "'",
    ],
    ids=lambda code: code[:30],
)
def test_code_stays(code):
    assert public_code(code) == code


@pytest.mark.parametrize(
    "code",
    [
        'API_KEY = "{}"',
        "self.password: str | None = b'{}'",
        'login(user, token="{}", key=key)',
        'headers = {{"x-api-key": "{}"}}',
        'os.environ["HF_TOKEN"] = "{}"',
        'os.getenv("DB_PASSWORD", "{}")',
        'add_argument("--api-key", type=str, default="{}")',
        'SECRET = (\n    "{0}"\n    "{0}"\n)\nname = "kept"',
        'PRIVATE_KEY = """{0}\n{0}\n"""',
        "# API_KEY = '{}'",
        'API_KEY = "{}',
        'get("https://{}@host/x")',
        'get("https://host/x?token={}&page=2")',
    ],
)
def test_only_the_secret_goes(code):
    assert public_code(code.format("hunter2")) == code.format("***")


def test_known_tokens_and_home_folders_go_from_any_text():
    code = f'login("{TOKEN}", "/home/alice/data")  # was {TOKEN} in /Users/alice'
    assert public_code(code) == 'login("***", "~/data")  # was *** in ~'
