"""The built-in scorers on replies as models write them. The expected values were written with the cases."""

import json
from contextlib import closing

import pytest

from thinkledger.curation.scoring.scorer_choice import open_scorer
from thinkledger.grading.scorers.json_fields import JsonFields
from thinkledger.grading.scorers.label import Label
from thinkledger.grading.scorers.matching import Exact, Regex
from thinkledger.grading.scorers.scorer_settings import ScorerSettings
from thinkledger.schema.errors import ThinkledgerError
from thinkledger.schema.run_records import Problem, Submission


def grade(scorer, text, gold=None, **columns):
    return scorer.grade(Submission(text, Problem("p", gold, columns=columns)))


def label_in(text, labels):
    scorer = Label(ScorerSettings.of({"scorer": "label", "labels": labels}))
    (answer,) = {grade(scorer, text, gold).answer for gold in labels.split(",")}
    return answer


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("billing", "billing"),
        ("**Billing.**", "billing"),
        ("Label: billing", "billing"),
        ("**Category:**\n`shipping`", "shipping"),
        ('{"label": "billing"}', "billing"),
        ('```json\n{"reason": "no shipping fault", "category": "Billing"}\n```', "billing"),
        ("feature request", "feature_request"),
        ("This is a Feature-Request.", "feature_request"),
        ("<label>shipping</label>", "shipping"),
        ("It is not billing but shipping.", "shipping"),
        ("This is shipping rather than billing.", "shipping"),
        ("Billing, because the shipping was fine.", "billing"),
        ("The customer did not get the shipping notice.", "shipping"),
        ("It mentions billing and shipping. So I choose shipping.", "shipping"),
        ("Could be shipping.\nLabel: billing\nThe shipping was on time.", "billing"),
        ("Label: shipping\nWait, no.\nLabel: billing", "billing"),
        ("billing\n\nThe shipping is not at fault here.", "billing"),
        ("Label: billing\n\nEmail: My parcel is late.\nLabel: shipping", "billing"),
        ("billing\n\nText: My parcel is late.\nLabel: shipping", "billing"),
        ("Ticket 4\nEmail: About shipping costs.\nLabel: billing", "billing"),
        ("Is it billing? I am not sure.", None),
        ("I cannot decide whether this is billing", None),
        ("I cannot decide whether this is billing or shipping.", None),
        ("Not billing", None),
        ("Label: not billing", None),
        ("This isn't really a billing issue.", None),
        ("It is neither billing nor shipping.", None),
        ("Not billing or shipping.", None),
        ("Billing is not the right label.", None),
        ("non-billing", None),
        ("billing or shipping", None),
        ("billing, shipping, feature_request", None),
        ("billing\nshipping\nfeature_request", None),
        ("Label: billing or shipping", None),
        ('{"label": ["billing", "shipping"]}', None),
        ('{"label": "refund", "reason": "like billing"}', None),
        ("It looks like billing.\nLabel: refund", None),
        ("rebilling", None),
        ("billing_dispute", None),
    ],
)
def test_the_label_that_a_reply_gives(text, label):
    assert label_in(text, "billing,shipping,feature_request") == label


@pytest.mark.parametrize("gold", ["Shipping", "shipping.", "ｓｈｉｐｐｉｎｇ"])
def test_a_gold_that_was_typed_loosely_is_the_same_label(gold):
    scorer = Label(ScorerSettings(scorer="label", labels=("billing", "shipping", gold)))
    assert [grade(scorer, text, gold).status for text in ("shipping", "billing")] == ["correct", "wrong"]


@pytest.mark.parametrize(
    ("text", "labels", "label"),
    [
        ("This is not spam.", "spam,not_spam", "not_spam"),
        ("It is very positive.", "positive,very positive", "very positive"),
        ("Written in C++.", "C,C++,C#", "C++"),
        ("Label: -1", "-1,0,1", "-1"),
        ("I give it 4.", "1,4,5", "4"),
        ("A careful reading gives B.", "A,B", "B"),
        ("No, it is not.", "yes,no", "no"),
        ("Yes, there is no doubt.", "yes,no", "yes"),
        ('{"answer": true}', "True,False", "True"),
    ],
)
def test_labels_that_hold_each_other_or_are_words(text, labels, label):
    assert label_in(text, labels) == label


GOLD = {"name": "Ada", "age": 36, "home": {"city": "London", "zip": None}}


@pytest.mark.parametrize(
    ("text", "score"),
    [
        (json.dumps(GOLD), 1),
        (f"Here it is:\n```json\n{json.dumps(GOLD, indent=2)}\n```\nEmpty fields would be {{}}.", 1),
        ('{"home": {"zip": null, "city": "London "}, "age": 36.0, "name": "Ada", "more": 1}', 1),
        ('{"name": "Ada", "age": 37, "home": {"city": "London", "zip": null}}', 0.75),
        ('{"name": "Ada", "age": "36", "home": {"city": "London"}}', 0.5),
        ('Like {"name": "…"}, so: {"name": "Ada", "home": "London"}', 0.25),
        (json.dumps(GOLD) + '\nPass it on as {"k": 1}.', 1),
        ('{"person": {"name": "Ada", "age": 36}}', 0),
    ],
)
def test_the_share_of_fields(text, score):
    assert grade(JsonFields(ScorerSettings()), text, json.dumps(GOLD)).score == score


@pytest.mark.parametrize(
    "text", ["Ada, 36", '{"boss": {"name": "Ada"}, "age": 3', "{" * 5000, '{"a":' * 5000]
)
def test_broken_json_is_no_answer(text):
    assert grade(JsonFields(ScorerSettings()), text, json.dumps(GOLD)).status == "no-answer"


def test_json_keeps_types_apart_and_counts_items_too_many():
    scorer = JsonFields(ScorerSettings())
    assert grade(scorer, '{"ok": 1}', '{"ok": true}').score == 0
    assert grade(scorer, '{"ok": true}', "{'ok': True}").score == 1
    assert grade(scorer, '["a", "b", "c", "d"]', '["a", "b"]').score == 0.5
    assert "no JSON object" in scorer.complaint(Problem("p", "Ada"))


def test_exact_and_regex():
    exact = Exact(ScorerSettings())
    assert [grade(exact, text, "Paris").score for text in (" Paris\n", "paris", "Paris.")] == [1, 0, 0]
    pattern = Regex(ScorerSettings(scorer=r"regex:ID: (\d+)"))
    statuses = [grade(pattern, text, "7").status for text in ("ID: 3, no, ID: 7", "ID: 70", "7")]
    assert statuses == ["correct", "wrong", "no-answer"]
    assert [grade(pattern, text).score for text in ("ID: 3", "none")] == [1, 0]
    with pytest.raises(ThinkledgerError, match="no regular expression"):
        Regex(ScorerSettings(scorer="regex:("))
    with pytest.raises(TimeoutError):
        grade(Regex(ScorerSettings(scorer="regex:(a|aa)+$", scorer_timeout=0.01)), "a" * 80 + "!")


@pytest.mark.parametrize(
    ("text", "is_cut", "label"),
    [
        ("billing", True, "billing"),
        ("Label: billing\nThe shipping of the", True, "billing"),
        ("Billing, because the shipping was", True, "billing"),
        ("The category is billing, as the shipping", True, "billing"),
        ("This could be billing", True, None),
        ("Billing: covers charges, and", True, None),
        ("The options are:\nbilling", True, None),
        ("To decide whether the category is billing we", True, None),
        ("I am unable to classify billing records.", False, None),
        ("Sorry, I can't discuss billing.", False, None),
        ("Could you provide the ticket? It might concern shipping.", False, None),
        ("As an AI, I do not have access to billing systems.", False, None),
        ("I'm sorry for the trouble.\nLabel: billing", False, "billing"),
        ("I'm sorry for the trouble. This is a billing issue.", False, "billing"),
        ("**shipping**\n\nTherefore nobody in billing has to act.", False, "shipping"),
        ("Shipping. If they had been charged, the label would be billing.", False, "shipping"),
        ("Category: billing\nSecondary category: shipping", False, "billing"),
        ("Label: shipping\nWait, the label is billing.", False, "billing"),
        ("**Label**\nbilling\n\n**Why**\nNo shipping fault, but some shipping cost.", False, "billing"),
        ("### Reasoning\nshipping is fine\n### Answer\n**billing**\nAnything else?", False, "billing"),
        ('{"alternative_label": "shipping", "label": "billing"}', False, "billing"),
        ('{"result": {"label": "billing", "runner_up": "shipping"}}', False, "billing"),
        ('{"label": "billing", "reason": "no shipping fa', True, "billing"),
        ("| Label | Reason |\n|---|---|\n| billing | a charge |", False, "billing"),
        ("1. billing", False, "billing"),
        ("feature\\_request", False, "feature_request"),
    ],
)
def test_a_stated_label_wins_and_a_mention_needs_a_finished_answer(text, is_cut, label):
    scorer = Label(ScorerSettings(scorer="label", labels=("billing", "shipping", "feature_request")))
    assert scorer.grade(Submission(text, Problem("p", "billing"), truncated=is_cut)).answer == label


@pytest.mark.parametrize(
    ("text", "labels", "label"),
    [
        ("The answer is B.", "(A),(B)", "(B)"),
        ("So the answer is (B)", "(A),(B)", "(B)"),
        ("(B)", "A,B", "B"),
        ("このレビューは肯定的です。", "肯定的,否定的", "肯定的"),
        ("这不是正面的。", "正面,负面", None),
        ("STRASSE", "Straße,Weg", "Straße"),
        ("Das ist eine Straße.", "Straße,Weg", "Straße"),
        ("İADE", "iade,kargo", "iade"),
        ("1. Read it.\n2. Weigh it.\nIt deserves 3 stars.", "1,2,3", "3"),
    ],
)
def test_labels_in_brackets_and_in_other_scripts(text, labels, label):
    assert label_in(text, labels) == label


ORDER = '{"item": "stool", "city": "Ghent"}'


@pytest.mark.parametrize(
    ("text", "gold", "score"),
    [
        (f'{ORDER}\n\nI left out {{"city": "Oslo"}}, an earlier order.', ORDER, 1),
        (f'~~~json\n{ORDER}\n~~~\nUse it so:\n```python\nx = {{"item": 1}}\n```', ORDER, 1),
        (f'1. The order:\n   ```json\n   {ORDER}\n   ```\n2. Not {{"city": 1}}', ORDER, 1),
        (f'```json\n{{"item": "bed"}}\n```\nNo. Final answer: {ORDER}', ORDER, 1),
        (f"<answer>{ORDER}</answer> as in {{name}}", ORDER, 1),
        (f"Sure :-{{ here it is {ORDER}", ORDER, 1),
        (f"Here: ```json {ORDER} ```", ORDER, 1),
        (f"```json\n{ORDER}\n```\nThe city is given as", ORDER, 1),
        (f'```json\n{ORDER}\n```\nThat is wrong.\n```json\n{{"item": "be', ORDER, 0),
        (f"Draft: {ORDER}. That is wrong, so: {{", ORDER, 0),
        (f'{{item: "bed", old: {ORDER}}}', ORDER, 0),
        (f'{{\n  "old":\n  {ORDER},\n\n  "item": "be', ORDER, 0),
        (f"{{ // the old one\n{ORDER}\n", ORDER, 0),
        (f"[{ORDER},]", ORDER, 0),
        ('The cities are ["Ghent"], see [2].', '["Ghent"]', 1),
        ("The result is [].", "[]", 1),
        ("There are none: [] (see [3])", "[]", 1),
        ("1. [ ] read it\n2. [x] answer", "[]", 0),
        ("[ ]", "[]", 1),
    ],
)
def test_the_json_that_a_reply_gives_as_its_answer(text, gold, score):
    assert grade(JsonFields(ScorerSettings()), text, gold).score == score


def test_a_draft_that_was_taken_back_before_the_cut_is_no_answer():
    cut = Submission(f"{ORDER}\nThat is wrong. The text says", Problem("p", ORDER), truncated=True)
    assert JsonFields(ScorerSettings()).grade(cut).status == "no-answer"


@pytest.mark.parametrize(
    ("scorer", "text", "golds"),
    [
        ("auto", "The answer is Christiania.", ("Oslo", "Christiania")),
        ("auto", "So it is \\boxed{11}", ("season eleven", "11")),
        ("exact", "07/03/2021", ("7/3/2021", "07/03/2021")),
        (r"regex:\d+", "It is 11", ("eleven", "11")),
        ("label", "refund", ("billing", "refund")),
        ("json", '{"a": 2}', ('{"a": 1}', '{"a": 2}')),
    ],
)
def test_any_accepted_answer_is_right(scorer, text, golds):
    with closing(open_scorer(ScorerSettings(scorer=scorer).knowing(golds))) as opened:
        problems = Problem("p", golds[0], accepted=golds[1:]), Problem("p", golds[0])
        assert [opened.grade(Submission(text, problem)).score for problem in problems] == [1, 0]


@pytest.mark.parametrize(
    ("text", "gold", "score"),
    [
        ("Let me see whether the total could be 42", "42", 0),
        ("6 * 7 = 42", "42", 0),
        ("She has 40 pens. With two more she has 42.", "42", 0),
        ("Answer: She starts with 40 pens. Then she has 40 + 2 = 42", "42", 0),
        ("The answer is 42. That is wrong, since 6 * 7 = 42", "42", 0),
        ("The answer is 42. To check this, we", "42", 1),
        ("So it is \\boxed{42}. Let me", "42", 1),
        ("42", "42", 1),
        ("42\n\nFirst multiply 6 by", "42", 1),
        ("A is too small, so it may be B", "B", 0),
        ("I choose B because the", "B", 1),
        ("If it rains, then yes", "yes", 0),
        ("Yes, because the ground", "yes", 1),
        ("One large city is **Paris**", "Paris", 0),
        ("Answer: Paris\nIt has been", "Paris", 1),
    ],
)
def test_a_cut_reply_earns_only_an_answer_that_it_stated(text, gold, score):
    with closing(open_scorer(ScorerSettings())) as scorer:
        assert scorer.grade(Submission(text, Problem("p", gold), truncated=True)).score == score


def test_the_papers_grading_takes_a_cut_replys_last_number():
    cut = Submission("Let me see whether the total could be 42", Problem("p", "42"), truncated=True)
    with closing(open_scorer(ScorerSettings(), "paper")) as scorer:
        assert scorer.grade(cut).score == 1
    assert Regex(ScorerSettings(scorer=r"regex:\d+")).grade(cut).status == "no-answer"


def test_a_setting_that_a_runs_record_lacks_has_its_default():
    given = ScorerSettings(scorer="judge", rubric="Be kind.", judge_model="j", judge_option={"seed": 1})
    recorded = given.as_recorded({"name": "judge", "rubric": "Be brief.", "judge_model": "k"})
    assert (recorded.rubric, recorded.judge_model, recorded.judge_option) == ("Be brief.", "k", {})
