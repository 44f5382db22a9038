"""Reading text: tokens, sentences, line breaks, encodings, other formats and whole corpora."""

import textwrap
import unicodedata

import pytest

import apn_core as apn
from apn_lab.inputs.corpus import read_corpus
from apn_lab.inputs.stated_splits import stated_splits
from apn_lab.inputs.text.boundaries import cut
from apn_lab.inputs.text.tokenising import split

STORY = [
    "Mrs. Lee’s café had stood at the foot of the hill for longer than anybody could remember.",
    "“Why did it shut?” asked the boy who brought the milk up from the valley each morning.",
    "Mr. Ng, who had paid 3.50 for his tea there every day, said that he did not know.",
    "Nobody else in the village could tell him either, and so the matter was soon forgotten.",
]
STORY_TOKENS = [split(sentence) for sentence in STORY]
VERSE = (
    "The wind came over the moor,\nThe rain came after.\nWe barred the kitchen door\nAnd slept.\n"
)


@pytest.fixture
def read(tmp_path):
    def read(content, name="a.txt", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return apn.read_sentences(tmp_path / name, **options)

    return read


@pytest.mark.parametrize(
    "tokens",
    [
        "Gov.| O'Neil| ca|n’t| pay| $|1,200.50| at| 10:30|.",
        "She| do| n't| know| John| 's| firm|,| Acme| Inc|.",
        "a| <unk>| -LRB-| well| @-@| made| -RRB-| one",
        "Her| Ph.D.| is| at| https://example.com/a?b=2|,| says| jo@example.com|.",
        "‘|re\u00adwrite|’| it",
        "அவள்| பாடுகிறாள்",
        "সে| গান| গায়|।",
        "كَتَبَ| الطَّالِبُ|؟",
        "می\u200cروم| خانه",
        "他们| 喜欢| 音乐|。",
        "ฉัน| ชอบ| ดนตรี",
        "그는| 노래를| 부른다|.",
        "well| done|👩\u200d🔬",
    ],
    ids=lambda tokens: ascii(tokens)[:20],
)
def test_words_stay_whole_in_any_script(tokens):
    assert split(tokens.replace("|", "")) == tokens.replace(" ", "").split("|")


@pytest.mark.parametrize(
    "sentences",
    [
        "Gen. Ross met Dr. Wu at 9 a.m. on Monday.| Ms. Gill works for NASA.| It is Ross vs. Wu.",
        "“Stop.| Come back,” she said.| “Why?” he asked.| (Nobody knew.)| It rained.",
        '" We won . "| They left .',
        "the dog ran .| the cat sat .",
        "1. Boil the water.| 2. Add the rice.",
        "Дождь идёт.| Мы сидим дома.",
        "बारिश हो रही है।| हम घर पर हैं।",
        "هل تمطر؟| نحن في البيت.",
        "雨 が 降る 。| 家 に いる 。",
        "Il a dit : « Je reste. »| Nous partons.",
        "— Ты идёшь? — спросил он.| Мы ушли.",
        "Θέλεις τσάι;| Έβρεξε πολύ.",
        "prices rose N points .| then I left .| nobody knew .",
        "<s> We won . </s>| <s> They left . </s>",
    ],
    ids=lambda sentences: ascii(sentences)[:20],
)
def test_a_paragraph_is_cut_at_the_ends_of_its_sentences(sentences):
    assert cut(sentences.replace("|", "")) == sentences.split("| ")


LAYOUTS = {
    "a sentence a line": "\n".join(STORY),
    "blank lines between": " \n\n".join(STORY),
    "a paragraph a line": f"{' '.join(STORY[:3])}\n{STORY[3]}\n",
    "one line": " ".join(STORY),
    "wrapped": textwrap.fill(" ".join(STORY), 70),
    "wrapped narrowly": textwrap.fill(" ".join(STORY), 28),
    "wrapped paragraphs": "\n\n".join(textwrap.fill(sentence, 60) for sentence in STORY),
    "double spaced": textwrap.fill(" ".join(STORY), 70).replace("\n", "\n\n"),
    "no-break spaces": "\n".join(STORY).replace(" ", "\u00a0"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_each_ordinary_layout_gives_the_same_sentences(read, layout, newline):
    assert read(LAYOUTS[layout].replace("\n", newline)) == STORY_TOKENS


@pytest.mark.parametrize("layout", ["wrapped", "a paragraph a line"])
def test_a_heading_stands_apart(read, layout):
    assert read(f"Part Two\n{LAYOUTS[layout]}") == [["Part", "Two"], *STORY_TOKENS]


def test_lines_without_full_stops_are_sentences(read):
    lines = ["Sen. Ortiz spoke first", "We listened", "The hall was cold", "It ended at ten"]
    assert read("\n".join(lines)) == [line.split() for line in lines]


def test_an_unknown_abbreviation_does_not_cut_a_list_of_sentences(read):
    lines = [*9 * ["Wir gehen heute nach Hause."], "Sie kam am 3. Mai an."]
    assert len(read("\n".join(lines))) == 10


ABBREVIATED = {
    "German": [
        "Wir kamen am 3. Mai nach Hause.",
        "Große Städte, z. B. Berlin, sind für die Leute teuer.",
        "Hunde bzw. Katzen gibt es in Haus 12.",
        "Die Miete steigt.",
    ],
    "Spanish": ["La Sra. López vive en EE. UU. desde ayer.", "La Dra. Ruiz no lo sabía."],
    "Russian": ["А. С. Орлов живёт в г. Туле.", "Дом стоит на ул. Мира.", "Мы не знали."],
    "Greek": ["Ο κ. Νίκος μένει εδώ.", "Θέλεις τσάι;", "Έβρεξε πολύ."],
    "Arabic": ["قال د. أحمد إن الجو جميل.", "نام الطفل."],
    "short English": ["John turned 30.", "Mary left long ago.", "Nobody knew."],
}


@pytest.mark.parametrize("language", ABBREVIATED)
def test_abbreviations_and_ordinals_end_no_sentence(read, language):
    sentences = ABBREVIATED[language]
    expected = [split(sentence) for sentence in sentences]
    assert read(" ".join(sentences)) == expected
    assert read("\n".join(sentences)) == expected
    assert list(read_corpus(sentences).inputs.values()) == expected


def test_lines_that_an_unknown_abbreviation_would_cut_get_a_question(read):
    with pytest.raises(ValueError, match="lines=True"):
        read("Ieri il Sig. Rossi ha comprato una casa in campagna.\nPiove.\n")


@pytest.mark.parametrize(
    "lines",
    [
        ["It cost 1,200.50 dollars.", "We paid 3,000,000 in all."],
        ["# 1 is the best seat.", "We took it."],
        ["<s> We won . </s>", "<s> They left . </s>"],
    ],
    ids=["money", "number sign", "sentence tags"],
)
def test_prose_with_a_few_symbols_is_plain_text(read, lines):
    assert read("\n".join(lines)) == [split(line) for line in lines]


def test_fit_reads_the_tokens_that_parse_tree_reads():
    sentence = "She said ‘feed the dogs’ and took the cats’ bowl"
    (tokens,) = read_corpus([sentence]).inputs.values()
    assert " ".join(tokens) == "She said feed the dogs and took the cats ’ bowl"
    tree = apn.parse_tree(sentence, "english")
    assert sorted(tokens) == sorted(node.label for node in tree.root if node.kind == "word")


def test_a_file_with_two_readings_gets_a_question_and_either_answer(read):
    with pytest.raises(ValueError, match="lines=True.*lines=False"):
        read(VERSE)
    assert len(read(VERSE, lines=True)) == 4
    assert len(read(VERSE, lines=False)) == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_unicode_is_read_without_a_question(read, encoding):
    assert read("\n".join(STORY).encode(encoding)) == STORY_TOKENS


def test_accents_stay_on_their_letters(read):
    text = unicodedata.normalize("NFD", "Él comió piña")
    assert read(text) == [text.split()]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Işık söndü", "cp1254"), ("Мы читаем Times", "koi8-r"), ("We left", "utf-16-le")],
    ids=["Turkish", "Russian", "no mark"],
)
def test_another_encoding_is_asked_for_and_never_guessed(read, text, encoding):
    with pytest.raises(ValueError, match="encoding="):
        read(text.encode(encoding))
    assert read(text.encode(encoding), encoding=encoding) == [text.split()]


OTHER_FORMATS = {
    "treebank": "(S (NP (PRP We)) (VP (VBD left)) (. .))",
    "indented treebank": "( (S\n  (NP (PRP We))\n  (VP (VBD left))))",
    "CoNLL-U": "# text = We left\n1\tWe\twe\tPRON\n2\tleft\tleave\tVERB\n",
    "CoNLL-2000": "We PRP B-NP\nleft VBD B-VP\n. . O\n",
    "tagged": "We/PRP left/VBD early/RB ./.",
    "CHAT": "@Begin\n*MOT:\twhere is it ?\n*CHI:\tgone .\n@End\n",
    "interview": "ANNA: Did you go?\nBEN: I did.\n",
    "SRT": "1\n00:00:01,000 --> 00:00:02,000\nWe left.\n",
    "WebVTT": "WEBVTT\n\n00:01.000 --> 00:02.000\nWe left.\n",
    "HTML": "<!DOCTYPE html>\n<p>We left.</p>",
    "RTF": "{\\rtf1\\ansi We left.\\par\n}",
    "Markdown": "# Notes\n\nWe **left** early.\n",
    "JSON": '{"text": "We left."}\n',
    "CSV": "id,text\n1,We left.\n",
}


@pytest.mark.parametrize("kind", OTHER_FORMATS)
def test_another_format_is_refused_even_when_saved_as_txt(read, kind):
    with pytest.raises(ValueError, match="not plain text: it looks like"):
        read(OTHER_FORMATS[kind], lines=True)


def test_another_suffix_is_read_only_when_the_user_says_how(read):
    with pytest.raises(ValueError, match="not plain text by its suffix"):
        read("We left.", "corpus.en")
    assert read("We left.", "corpus.en", lines=True) == [["We", "left", "."]]


@pytest.mark.parametrize(
    "words",
    ["他们 很 喜欢 音乐 。", "彼 は 音楽 が 好き だ 。", "พวกเขา ชอบ ฟัง ดนตรี มาก"],
    ids=["Chinese", "Japanese", "Thai"],
)
def test_a_script_without_spaces_is_refused_until_it_is_cut(read, words):
    with pytest.raises(ValueError, match="without spaces"):
        read(words.replace(" ", ""))
    assert read(words) == [words.split()]


def test_symbols_are_parted_by_white_space_alone(read):
    lines = ["( C#4 . c ) 60", "<b> </b> 音乐很好听", "x. Y. z."]
    assert read("\n\n".join(lines), tokens="symbols") == [line.split() for line in lines]


@pytest.mark.parametrize(
    "options",
    [{"lines": "yes"}, {"encoding": "klingon"}, {"encoding": "hex"}, {"tokens": "strokes"}],
)
def test_a_bad_option_is_refused_by_name(read, options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        read("We left.", **options)


@pytest.mark.parametrize(
    "splits",
    [
        {"train.txt": "training", "test.txt": "held out", "notes.txt": ""},
        {"wiki.train.txt": "training", "wiki.valid.txt": "held out"},
        {"train/test1.svg": "training", "TestSet/1.svg": "held out"},
        {"/a/test/train.txt": "training", "/a/test/dev.txt": "held out"},
        {"test.txt": ""},
        {"night_train.txt": "", "a_test_of_time.txt": "", "contest.txt": ""},
    ],
)
def test_names_state_a_split_only_when_they_mean_one(splits):
    assert stated_splits(list(splits)) == splits


def test_a_corpus_accounts_for_every_file_and_sentence(tmp_path):
    (tmp_path / "train.txt").write_text(f"We left.\n\n?\n{70 * 'long '}.\n")
    (tmp_path / "test.txt").write_text("It rained. We stayed.")
    (tmp_path / "old.txt").write_bytes("Café".encode("cp1252"))
    (tmp_path / "index.html").write_text("<p>Hello</p>")
    corpus = read_corpus(tmp_path)
    assert corpus.tokens == "words" and corpus.inputs["train.txt-1"] == ["We", "left", "."]
    held_out = {"test.txt-1": "held out", "test.txt-2": "held out"}
    assert corpus.splits == held_out | {"train.txt-1": "training"}
    assert "encoding=" in corpus.left_out["old.txt"]
    assert "no word" in corpus.left_out["train.txt-3"]
    assert "too long" in corpus.left_out["train.txt-4"]
    assert "index.html" in corpus.notes[0] and "running text" in corpus.notes[1]


def test_a_question_about_most_of_a_corpus_is_raised(tmp_path):
    (tmp_path / "a.txt").write_text("We left.")
    (tmp_path / "b.txt").write_text(VERSE)
    with pytest.raises(ValueError, match="lines=True"):
        read_corpus(tmp_path)
    assert len(read_corpus(tmp_path, lines=True).inputs) == 5


def test_a_bad_drawing_is_left_out_of_a_folder_and_raised_alone(tmp_path):
    (tmp_path / "good.inkml").write_text("<ink><trace>0 0, 1 1</trace></ink>")
    (tmp_path / "bad.inkml").write_text("<ink><trace>")
    corpus = read_corpus(tmp_path)
    assert corpus.tokens == "strokes"
    assert (list(corpus.inputs), list(corpus.left_out)) == (["good.inkml"], ["bad.inkml"])
    with pytest.raises(ValueError, match="bad.inkml"):
        read_corpus(tmp_path / "bad.inkml")


def test_a_string_in_a_list_is_cut_and_a_list_of_words_is_not():
    corpus = read_corpus(["We left. It rained.", ["New York", "won", "."], ""])
    assert corpus.inputs == {
        "item 0-1": ["We", "left", "."],
        "item 0-2": ["It", "rained", "."],
        "item 1": ["New York", "won", "."],
    }
    assert list(corpus.left_out) == ["item 2"]
