"""The page of a traced function."""

from tests.torch_support import sample


def test_a_break_is_drawn_with_its_whole_reason(visit):
    page = visit(sample("captured"), fragment="#node=break")
    box = page.locator(".box", has_text="graph break").first
    assert all(
        word in box.text_content() for word in ("model.py:21", "Tensor.item()", "capture_scalar_outputs")
    )


def test_the_page_claims_no_host_and_no_share(visit):
    page = visit(sample("train"), fragment="#node=head/linear")
    page.locator("#panel h2").wait_for()
    text = page.locator("body").inner_text().lower()
    assert "3/0/kernels" in text
    assert [word for word in ("host", "accelerated", "instruction") if word in text] == []
