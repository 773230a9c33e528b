from midsight.report.page import Page, Section, Table


def test_flags_and_intervals_stay_on_one_line_and_text_is_still_escaped(tmp_path):
    table = Table(["fix"], [["+7 (-1 to +15)", None, 3, "1.4 s"]])
    page = Page("Title", "Headline", [Section("Fixes", [table])], lead=["<b> Add --fixes."])
    html = page.write(tmp_path).read_text(encoding="utf-8")
    assert '<p>&lt;b&gt; Add <span class="whole">--fixes</span>.</p>' in html
    assert '<td>+7 <span class="whole">(-1 to +15)</span></td><td>–</td><td>3</td>' in html
    assert '<span class="whole">1.4 s</span>' in html
