"""What only Python needs tested. The scenarios cover the rest."""

import asyncio
import copy
import pickle
import socket
import unittest

import firn
from firn._aes import Aes256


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

    def test_aes_matches_fips_197_appendix_c3(self):
        aes = Aes256(bytes(range(32)))
        plain, sealed = 0x00112233445566778899AABBCCDDEEFF, 0x8EA2B7CA516745BFEAFC49904B496089
        self.assertEqual((aes.encrypt(plain), aes.decrypt(sealed)), (sealed, plain))
