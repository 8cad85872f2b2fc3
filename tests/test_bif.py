import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import emcli
from emcli.errors import InputError
from emcli.models.bayesnet.bif import read_bif, spellings
from emcli.models.bayesnet.network import Network
from tests.conftest import SAMPLES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BIF = """\
network lawn {
  property author = "nobody; at all";
}
variable rain {
  type discrete [ 2 ] { yes, no };
}
variable hose { // off by night
  type discrete[3] {TRUE, FALSE, <5};
  property position = (1, 2);
}
variable wet {
  type discrete [ 2 ] { "very wet" dry };
}
probability ( rain ) {
  table 0.2, 0.8;
}
probability ( hose | rain ) {
  (no) 0.33, 0.33, 0.33;
  (yes) 1e-1, 0.9, 0;
}
/* The parents need not be in the order
   of their declarations. */
probability ( wet | hose, rain ) {
  default 0.5 0.5;
}
"""
DATA = "rain,hose,wet\nyes,TRUE,very wet\nno,FALSE,dry\nno,TRUE,very wet\nno,,dry\nyes,FALSE,dry\n"


@pytest.fixture
def files(tmp_path):
    (tmp_path / "lawn.bif").write_text(BIF)
    (tmp_path / "lawn.csv").write_text(DATA)
    return tmp_path / "lawn.bif", tmp_path / "lawn.csv"


@pytest.mark.parametrize("table", ["default .5 .5", "table" + " .1" * 6 + " .9" * 6, "table" + " .1 .9" * 6])
def test_structure_and_states_are_read(files, table):
    files[0].write_text(BIF.replace("default 0.5 0.5", table))
    assert read_bif(str(files[0])) == (
        {"rain": (), "hose": ("rain",), "wet": ("hose", "rain")},
        {"rain": ("yes", "no"), "hose": ("TRUE", "FALSE", "<5"), "wet": ("very wet", "dry")},
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  (no) 0.33, 0.33, 0.33;\n", "", r"line 19: 'hose' has no row for \(no\)"),
        ("(no)", "(yes)", r"line 19: .*row \(yes\) twice"),
        ("(no)", "(maybe)", r"line 18: \(maybe\) are not states of \(rain\)"),
        ("0.2, 0.8", "0.2, 0.7", "line 15: .*sums to 0.9"),
        ("0.2, 0.8", "1", "line 15: 'rain' needs 2 numbers"),
        ("0.2, 0.8", "0.2, most", "line 15: 'most' is not a probability"),
        ("0.2, 0.8;", "0.2, 0.8", "line 16: expected ';'"),
        ("[3]", "[4]", "line 8: 'hose' is to have 4"),
        ("discrete[3]", "continuous[3]", "line 8: .*only discrete"),
        ("variable wet", "variable rain", "line 11: .*declared twice"),
        ("hose | rain", "hose | rian", "line 17: 'rian' is not declared.*'rain'"),
        ("( rain ) {\n  table", "( rain | wet ) {\n  default", "has a cycle"),
        ("probability ( rain ) {\n  table 0.2, 0.8;\n}", "", "no probability block for rain"),
        (BIF, "", "declares no variable"),
        (BIF, DATA, "line 1: expected network"),
    ],
)
def test_a_malformed_file_is_named(files, old, new, message):
    files[0].write_text(BIF.replace(old, new))
    with pytest.raises(InputError, match=message):
        read_bif(str(files[0]))


def test_a_file_cut_anywhere_is_refused(files):
    for end in range(len(BIF) - 1):
        if end == 0 or BIF[end - 1] not in " \n":
            files[0].write_text(BIF[:end])
            with pytest.raises(InputError, match=r"lawn\.bif"):
                read_bif(str(files[0]))


def test_a_saved_fit_does_not_need_the_file(files, tmp_path):
    network, data = files
    data.write_text("rain,wet\nyes,dry\nno,dry\nno,very wet\n")
    result = emcli.fit("bayesnet", data, network=network)
    result.save(tmp_path / "fit.json")
    network.unlink()
    document = result.to_dict()
    assert "taken as hidden: hose" in document["warnings"][0]
    assert document["parameters"]["nodes"]["hose"]["states"] == ["TRUE", "FALSE", "<5"]
    assert emcli.load(tmp_path / "fit.json").score(data)["log_likelihood"] == document["fit"]["log_likelihood"]
    assert emcli.fit("bayesnet", data, spec=document["spec"]).to_dict()["parameters"] == document["parameters"]


def test_a_state_that_the_file_lacks_is_refused(run, files):
    files[1].write_text(DATA + "maybe,TRUE,dry\n")
    assert "line 7, column 'rain': 'maybe'" in run("fit", "bayesnet", files[1], "--network", files[0], exit=2).stderr


def test_export_labels_every_row(run, files, tmp_path):
    result = emcli.fit("bayesnet", files[1], network=files[0], prior=1)
    result.save(tmp_path / "fit.json")
    assert "'very wet' as very_wet" in run("export", "fit.json", "-o", "out.bif").stderr
    parents, states = read_bif(str(tmp_path / "out.bif"))
    assert parents == read_bif(str(files[0]))[0]
    rows = re.findall(r"\((\w+), (\w+)\) (.*), (.*);", (tmp_path / "out.bif").read_text())
    written = {
        (states["hose"].index(hose), states["rain"].index(rain)): [*map(float, row)] for hose, rain, *row in rows
    }
    table = result.to_dict()["parameters"]["nodes"]["wet"]["table"]
    assert written == {(hose, rain): table[hose][rain] for hose in range(3) for rain in range(2)}


def test_export_refuses_other_models(run, tmp_path):
    emcli.fit("gmm", SAMPLES / "faithful.csv", k=1).save(tmp_path / "fit.json")
    assert "Only a fit of bayesnet" in run("export", "fit.json", exit=2).stderr


@given(st.lists(st.text("a_1 ;é", max_size=3), unique=True, min_size=1))
def test_spellings_are_distinct_words_and_keep_good_names(names):
    nodes, states = spellings(Network({"7": []}, {"7": names}))
    words = list(states.values())
    assert nodes == {"7": "_7"}
    assert len(set(words)) == len(names)
    assert all(re.fullmatch(r"\w+", word, re.ASCII) for word in words)
    assert all(word == name for name, word in zip(names, words, strict=True) if re.fullmatch("a[a_1]*|1+", name))


def test_a_state_is_never_taken_for_a_missing_cell(files):
    for path in files:
        path.write_text(path.read_text().replace("FALSE", "NA"))
    with pytest.raises(InputError, match=r"'NA' is a state of 'hose'.*--missing"):
        emcli.fit("bayesnet", files[1], network=files[0])
    assert emcli.fit("bayesnet", files[1], network=files[0], missing="?").to_dict()["data"]["missing_cells"] == 1
