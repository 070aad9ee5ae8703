from support import programs
from support.fake_cuda import DOUBLES


def test_it_behaves_as_a_standard_map():
    assert programs.run([DOUBLES / "serial_map"]).stdout == "same\n"
