from importlib import import_module

import pytest

from fastspeech._aliases import MOVED


@pytest.mark.parametrize("module", MOVED)
def test_each_old_name_is_the_object_in_its_new_place(module):
    old = import_module(f"fastspeech.{module}")
    for name, place in MOVED[module].items():
        new_module, _, new_name = place.partition(":")
        new = import_module(f"fastspeech.{new_module}")
        assert getattr(old, name) is getattr(new, new_name or name)
    assert not hasattr(old, "never_there")


def test_a_module_that_never_was_is_still_missing():
    with pytest.raises(ModuleNotFoundError):
        import_module("fastspeech.training.never_there")
