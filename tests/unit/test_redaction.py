import pytest
from classad2 import ClassAd

from reconciler.sources.redaction import redact, redacted


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("( URL file = https://a.org:8443/x/in?sig=S )|", "( URL file = https://a.org:8443/... )|"),
        ("from 'https://bob:S@a.org/S#S'.", "from 'https://a.org/...'."),
        ("https://bob:S@S@[::1]:80/in", "https://[::1]:80/..."),
        ("https://S/S@a.org/in https://S?S@a.org", "https:///... https:///..."),
        ("https://a.org?S https://a.org#S", "https://a.org/... https://a.org/..."),
        ("osdf:///ospool/in?authz=S", "osdf:///..."),
        ("https://a.org/my file?token=S", "https://a.org/... file?..."),
        ("open /scratch/in?token=S: (errno 2)", "open /scratch/in?...: (errno 2)"),
        ("through bob:S@proxy:3128", "through ...@proxy:3128"),
        ("run '/x' with arguments -p S: (errno=1) S: (errno=2: 'No')", "run '/x': (errno=2: 'No')"),
        ("run '/x' with arguments -p S", "run '/x'"),
        ("Error from slot1@ep1: why? At 10:30.", "Error from slot1@ep1: why? At 10:30."),
    ],
)
def test_a_message_keeps_no_secret(written, kept):
    assert redacted(written) == kept
    assert redacted(kept) == kept


def test_a_message_that_is_an_expression_or_not_utf8_is_redacted_too():
    ad = ClassAd(r"""[LastHoldReason = strcat("s3://", "S"); HoldReason = "\377 s3://a/S"]""")

    redact([ad], ["lastholdreason", "HoldReason", "VacateReason"])

    assert dict(ad) == {"LastHoldReason": "", "HoldReason": r"\xff s3://a/..."}
