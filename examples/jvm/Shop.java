import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/** One version of the shop in Java, behind the same router: "java Shop PORT". */
public class Shop {
    private static final int CHUNKS = 256, CHUNK_BYTES = 128 << 10; // 32 MiB a tenant

    private static final Map<String, byte[][]> tenants = new HashMap<>();

    public static void main(String[] args) throws IOException {
        HttpServer server = HttpServer.create(new InetSocketAddress(Integer.parseInt(args[0])), 0);
        server.createContext("/healthz", exchange -> reply(exchange, "ok\n"));
        server.createContext("/tenants/", Shop::serve);
        server.start();
    }

    private static void serve(HttpExchange exchange) throws IOException {
        String[] path = exchange.getRequestURI().getPath().split("/"); // /tenants/N, or /tenants/N/search/WORD
        if (exchange.getRequestMethod().equals("DELETE")) {
            tenants.remove(path[2]);
        } else {
            byte[][] catalogue = tenants.computeIfAbsent(path[2], name -> new byte[CHUNKS][CHUNK_BYTES]);
            if (path.length > 4) {
                reply(exchange, "found " + search(catalogue, path[4]) + "\n");
                return;
            }
        }
        reply(exchange, "holding " + tenants.size() + " tenants\n");
    }

    private static int search(byte[][] catalogue, String word) {
        int found = 0;
        for (int chunk = 0; chunk < CHUNKS; chunk += 8) {
            found += Arrays.hashCode(catalogue[chunk]) == word.hashCode() ? 1 : 0;
        }
        return found;
    }

    private static void reply(HttpExchange exchange, String text) throws IOException {
        try (exchange) {
            exchange.sendResponseHeaders(200, text.length());
            exchange.getResponseBody().write(text.getBytes());
        }
    }
}
