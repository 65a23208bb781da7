// A small JSON service, on the port that is its argument.
require("node:http")
  .createServer((request, response) => response.end(JSON.stringify({ path: request.url })))
  .listen(Number(process.argv[2]), "127.0.0.1");
