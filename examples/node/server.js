// A shop in plain Node.js. It caches each tenant's catalogue on the heap, and
// drops one that nobody has asked for in a while.
const http = require('node:http');

const PRODUCTS = Number(process.env.PRODUCTS ?? 30_000); // about 4.5 MB a tenant
const IDLE_MS = 20_000;

const cache = new Map();

function catalogue(tenant) {
  if (!cache.has(tenant)) {
    const products = Array.from({ length: PRODUCTS }, (_, id) => ({
      id,
      name: ['product', id, 'of tenant', tenant].join(' '),
      price: (id % 1000) + 0.99,
      stock: { ordered: 0, shelved: id % 7 },
    }));
    cache.set(tenant, { products, expiry: setTimeout(() => cache.delete(tenant), IDLE_MS).unref() });
  }
  const { products, expiry } = cache.get(tenant);
  expiry.refresh();
  return products;
}

const server = http.createServer((request, response) => {
  const [, tenant, word] = /^\/tenants\/(\d+)(?:\/search\/(\w+))?$/.exec(request.url) ?? [];
  if (word) {
    const found = catalogue(tenant).reduce((sum, product) => sum + product.name.includes(word), 0);
    response.end(JSON.stringify({ version: process.env.SHOP_VERSION, found }));
  } else if (tenant) {
    const offer = catalogue(tenant)[Math.floor(Math.random() * PRODUCTS)];
    response.end(JSON.stringify({ version: process.env.SHOP_VERSION, offer }));
  } else {
    response.writeHead(request.url === '/healthz' ? 200 : 404).end();
  }
});
server.listen(8080);
process.on('SIGTERM', () => server.close());
