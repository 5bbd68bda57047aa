"""What only Python needs tested. The scenarios cover the rest."""

import asyncio
import copy
import pickle
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from unittest import mock

import firn
from firn import _resume


class ClientTest(unittest.TestCase):
    def setUp(self):
        silent = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.servers = [f"http://127.0.0.1:{silent.getsockname()[1]}"]

    def test_nothing_with_a_buffer_can_be_copied(self):
        for client in firn.Client(self.servers), firn.AsyncClient(self.servers):
            for thing in client, client.counter("orders", buffered=True):
                for clone in copy.copy, copy.deepcopy, pickle.dumps:
                    self.assertRaisesRegex(TypeError, "would repeat its IDs", clone, thing)

    def test_a_waiting_call_leaves_the_loop_free_and_can_be_cancelled(self):
        async def main():
            async with firn.AsyncClient(self.servers, timeout=600) as ids:
                calls = [asyncio.create_task(call) for call in (ids.next(), ids.batch(1), ids.eras())]
                done, _ = await asyncio.wait(calls, timeout=0.05)
                self.assertFalse(done)
                for call in calls:
                    call.cancel()
                    with self.assertRaises(asyncio.CancelledError):
                        await call

        asyncio.run(main())

    def test_one_url_is_not_taken_for_a_list_of_letters(self):
        self.assertRaisesRegex(ValueError, "a list", firn.Client, self.servers[0])

    def test_an_error_crosses_processes(self):
        error = pickle.loads(pickle.dumps(firn.FirnError("rate_limited", "slow down", 2)))
        self.assertEqual((error.code, str(error), error.retry_after), ("rate_limited", "slow down", 2))

    def test_keys_show_no_secret(self):
        keys = firn.Keys("1:e62593f9a7ddd5a5bb102a2fe7d0c9e742f799d40e49b5a4b8e6677ff2346024")
        self.assertEqual(repr(keys), "<firn.Keys [1]>")

    def test_only_public_ids_need_cryptography(self):
        program = """
import sys
sys.modules["cryptography"] = None
import firn
print(firn.FakeClient().next())
firn.PublicIds("ord", firn.Keys("1:e62593f9a7ddd5a5bb102a2fe7d0c9e742f799d40e49b5a4b8e6677ff2346024"))
"""
        result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
        self.assertEqual(result.stdout, "100000000000000001\n")
        self.assertIn("the extra [public-ids]", result.stderr)

    def test_a_new_vm_generation_is_a_resume(self):
        device = self.enterContext(tempfile.NamedTemporaryFile(buffering=0))
        device.truncate(1 << 16)
        self.enterContext(mock.patch.object(_resume, "_generations", [_resume.map_word(device.name, 104, 8)]))
        self.enterContext(mock.patch.object(_resume, "_LEAP", 3600))
        mark = _resume.Mark()
        self.assertFalse(mark.resumed(time.monotonic()))
        device.seek(104)
        device.write(b"\1")
        self.assertTrue(mark.resumed(time.monotonic()))

    def test_json_safe_changes_only_what_would_be_rounded(self):
        given = {"ids": (2**53 - 1, 2**53), "paid": True, "lines": [{"id": -(2**60), "item": "tea"}]}
        want = {"ids": [2**53 - 1, str(2**53)], "paid": True, "lines": [{"id": str(-(2**60)), "item": "tea"}]}
        self.assertEqual(firn.json_safe(given), want)
