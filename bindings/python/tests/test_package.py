"""What the installed package does without a GPU."""

import ctypes
import shutil
import tempfile
import time
import unittest
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import warpheap
from warpheap import _board, _driver, _headers, _memory, _region, _supplier

UNIT = 2 << 20


def array(shape, strides=None, data=(4096, False), **others):
    interface = {"shape": shape, "strides": strides, "typestr": "<f4", "data": data, **others}
    return SimpleNamespace(__cuda_array_interface__=interface)


class Package(unittest.TestCase):
    def test_it_has_the_headers_and_its_types(self):
        folder = Path(warpheap.get_include())
        for name in "warpheap.h", "warpheap/replace.h", "warpheap/generated/calls.h", "../py.typed":
            self.assertTrue((folder / name).is_file(), name)

    def test_it_finds_the_kernels_that_it_launches(self):
        for module, names in [
            ("queries", ["init", "usage", "available", "required_bytes", "report"]),
            ("growth", ["warpheap_plan", "warpheap_start", "warpheap_trim"]),
        ]:
            ptx = _headers.ptx(module)
            self.assertTrue(ptx.startswith(".version"))
            for name in names:
                self.assertIn(f".visible .entry {name}(", ptx)

    def test_the_source_of_a_kernel_changes_with_any_header(self):
        folder = Path(warpheap.get_include())
        digests = {_headers.digest(folder)}
        self.assertIn(_headers.digest(folder), _headers.preamble(checked=False))
        for name in "generated/calls.h", "calls.h", "replace/binding.h":
            with tempfile.TemporaryDirectory() as scratch:
                copy = shutil.copytree(folder, Path(scratch, "include"))
                with (copy / "warpheap" / name).open("a") as header:
                    header.write("\n")
                digests.add(_headers.digest(copy))
        self.assertEqual(len(digests), 4)


class Memory(unittest.TestCase):
    def test_what_cannot_hold_a_heap_is_refused(self):
        for kind, message, keywords in [
            (TypeError, "either", {"size": 4096, "memory": array((1024,))}),
            (TypeError, "integer, not float", {"size": 1e6}),
            (TypeError, "memory=", {"size": array((1024,))}),
            (TypeError, "on a GPU, and this bytearray", {"memory": bytearray(4096)}),
            (ValueError, "at least 512 bytes, not 511", {"size": 511}),
            (ValueError, "at least 512 bytes, not 508", {"memory": array((127,))}),
            (ValueError, "at least 512 bytes, not 0", {"memory": array((0, 8), (32, 4))}),
            (ValueError, "read-only", {"memory": array((1024,), data=(4096, True))}),
            (ValueError, "contiguous", {"memory": array((1024,), (8,))}),
            (ValueError, "contiguous", {"memory": array((1024,), (-4,))}),
            (ValueError, "contiguous", {"memory": array((4, 1024), (0, 4))}),
            (ValueError, "contiguous", {"memory": array((1024,), mask=array((1024,)))}),
        ]:
            with self.subTest(keywords), self.assertRaisesRegex(kind, message):
                warpheap.Heap(**keywords)

    def test_the_axes_may_be_in_any_order(self):
        for strides in None, (128, 128, 4), (4, 999, 64):
            self.assertEqual(_memory._extent(array((16, 1, 32), strides)), (4096, 2048))


class Driver:
    """A stand-in that has room for 50 units, and fails the call with the number `failing`."""

    def __init__(self, failing=0):
        self.failing, self.handles, self.mapped = failing, 0, {}

    def __getattr__(self, name):
        return lambda *arguments: self.run(name, [getattr(it, "value", it) for it in arguments])

    def run(self, name, arguments):
        if name in ("cuMemCreate", "cuMemMap", "cuMemSetAccess"):
            self.failing -= 1
            if self.failing == 0:
                return 999
        if name == "cuMemCreate" and sum(self.mapped.values()) + arguments[1] > 50 * UNIT:
            return _driver.NO_MEMORY
        self.handles += (name == "cuMemCreate") - (name == "cuMemRelease")
        if name == "cuMemMap":
            self.mapped[arguments[0]] = arguments[1]
        if name == "cuMemUnmap":
            assert self.mapped.pop(arguments[0]) == arguments[1]
        return 0


class Growth(unittest.TestCase):
    def supplier(self, driver):
        """For a heap with a header, and 100 pages of 4 units."""
        patch = mock.patch.object(_driver, "_library", lambda: driver)
        patch.start()
        self.addCleanup(patch.stop)
        board, region = _board.Board(stride=4, ahead=4), _region.Region(0)
        board.stretches[0][:], board.stretches[1][:] = (0, 8, 8), (UNIT, 4 * UNIT, 401 * UNIT)
        region.reserve(UNIT, 401)
        return _supplier.Supplier(board, region), board.mailbox, region

    def test_the_board_is_laid_out_as_the_kernels_have_it(self):
        board = _board.Board
        offsets = board.failure.offset, board.needed.offset, ctypes.sizeof(board)
        self.assertEqual(offsets, (536, 131_872, 459_552))

    def test_an_ask_gets_all_or_nothing_and_a_piece_stays_while_any_of_it_is_needed(self):
        driver = Driver()
        supplier, words, region = self.supplier(driver)
        supplier.start()

        def ask(first, until):
            words[_board.FROM], words[_board.UNTIL] = first, until
            words[_board.ASKED] = number = words[_board.ASKED] + 1
            while words[_board.ANSWERED] != number and supplier.thread.is_alive():
                time.sleep(0.001)
            return words[_board.GRANTED] == number, words[_board.BACKED], region.held_bytes // UNIT

        answers = [ask(4, 100), ask(8, 12), ask(4, 12)]
        supplier.stop()
        supplier.thread.join()
        self.assertEqual(answers, [(False, 4, 17), (True, 4, 33), (True, 12, 49)])
        region.keep_only(b"\1" + bytes(39) + b"\1")
        self.assertEqual(driver.mapped, {0: UNIT, 33 * UNIT: 16 * UNIT})

    def test_a_failed_call_is_named_and_leaks_nothing(self):
        for failing in range(1, 7):
            driver = Driver(failing)
            supplier, _, region = self.supplier(driver)
            with self.assertRaisesRegex(warpheap.DriverError, r"cuMem.* \(999\)"):
                supplier.start()
            region.release()
            self.assertEqual((driver.handles, driver.mapped), (0, {}))


if __name__ == "__main__":
    unittest.main()
