// Usage: java FirnClient.java COUNT URL...

import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;

/** Hands out IDs from batches. Safe across threads. */
public final class FirnClient {
    private static final int BATCH_SIZE = 100;
    private static final Duration MAX_AGE = Duration.ofSeconds(1);
    private static final Duration TIMEOUT = Duration.ofSeconds(3);

    private final HttpClient http = HttpClient.newBuilder().connectTimeout(TIMEOUT).build();
    private final List<URI> servers;
    private final String token;
    private final Queue<Long> ids = new ArrayDeque<>();
    private final Set<String> identities = new HashSet<>();
    private long fetchedAt;
    private int turn;

    /** The token may be null. */
    public FirnClient(List<URI> servers, String token) {
        this.servers = List.copyOf(servers);
        this.token = token == null ? "" : token.strip();
        // Checked here, because HttpRequest's own error would quote the token.
        if (!this.token.matches("[!-~]*")) {
            throw new IllegalArgumentException("the token must be one word of printable ASCII");
        }
        this.turn = ThreadLocalRandom.current().nextInt(servers.size());
    }

    public synchronized long next() throws IOException, InterruptedException {
        // Old IDs are dropped, so that IDs stay roughly in time order.
        if (ids.isEmpty() || System.nanoTime() - fetchedAt > MAX_AGE.toNanos()) {
            ids.clear();
            HttpResponse<String> reply = fetch();
            if (reply.statusCode() != 200) {
                throw new IOException(reply.body());
            }
            identities.add(reply.headers().firstValue("Firn-Namespace-Identity").orElseThrow());
            if (identities.size() > 1) {
                throw new IOException("the servers have different namespace identities, so their IDs can collide");
            }
            // A cut-off reply could end in half an ID, which is another ID.
            if (!reply.body().endsWith("\n")) {
                throw new IOException("the reply was cut off");
            }
            reply.body().lines().map(Long::valueOf).forEach(ids::add);
            fetchedAt = System.nanoTime();
        }
        return ids.remove();
    }

    /** Asks each server in turn until one gives a reply that another would not improve on. */
    private HttpResponse<String> fetch() throws IOException, InterruptedException {
        String failure = null;
        for (int round = 0; round < 3; round++) {
            Thread.sleep(200L * round);
            for (int i = 0; i < servers.size(); i++) {
                try {
                    HttpResponse<String> reply = http.send(request(servers.get(turn)), HttpResponse.BodyHandlers.ofString());
                    if (reply.statusCode() < 500) {
                        return reply;
                    }
                    failure = reply.body();
                } catch (IOException e) {
                    failure = e.toString();
                }
                turn = (turn + 1) % servers.size();
            }
        }
        throw new IOException("no server can issue IDs: " + failure);
    }

    private HttpRequest request(URI server) {
        HttpRequest.Builder request = HttpRequest.newBuilder(server.resolve("/v1/ids?count=" + BATCH_SIZE))
                .POST(HttpRequest.BodyPublishers.noBody())
                .header("Accept", "text/plain") // one ID a line, so no JSON library is needed
                .timeout(TIMEOUT);
        if (!token.isEmpty()) {
            request.header("Authorization", "Bearer " + token);
        }
        return request.build();
    }

    public static void main(String[] args) throws IOException, InterruptedException {
        if (args.length < 2) {
            throw new IllegalArgumentException("usage: java FirnClient.java COUNT URL...");
        }
        List<URI> servers = Arrays.stream(args).skip(1).map(URI::create).toList();
        FirnClient firn = new FirnClient(servers, System.getenv("FIRN_TOKEN"));
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            System.out.println(firn.next());
        }
    }
}
