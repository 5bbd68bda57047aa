<?php
// Prints what phpredis gets from the server at the URL in argv.
$url = parse_url($argv[1]);
$redis = new Redis();
$redis->connect($url["host"], $url["port"]);
$redis->auth([$url["user"], $url["pass"]]);
echo $redis->incr("orders"), "\n";
foreach (["incr", "decr"] as $command) {
    try {
        echo (int) $redis->$command("inv-typo"), "\n";
    } catch (RedisException $e) {
        echo substr($e->getMessage(), 0, 7), "\n";
    }
}
