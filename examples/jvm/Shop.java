import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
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
        String tenant = exchange.getRequestURI().getPath();
        if (exchange.getRequestMethod().equals("DELETE")) {
            tenants.remove(tenant);
        } else {
            tenants.computeIfAbsent(tenant, name -> new byte[CHUNKS][CHUNK_BYTES]);
        }
        reply(exchange, "holding " + tenants.size() + " tenants\n");
    }

    private static void reply(HttpExchange exchange, String text) throws IOException {
        try (exchange) {
            exchange.sendResponseHeaders(200, text.length());
            exchange.getResponseBody().write(text.getBytes());
        }
    }
}
