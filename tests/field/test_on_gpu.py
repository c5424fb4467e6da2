"""The field cases that need a real GPU. See README.md."""

from field.as_tests import check, each_run


@each_run(on_gpu=True)
def test_holds(run, tmp_path):
    check(run, tmp_path)
