// node server.js REQUESTS: an HTTP server on loopback, and its clients.
// It is written for tests/hosts/v8/judge.js, as workload.js there explains.
'use strict';
const crypto = require('crypto'), http = require('http');

const items = [];
for (let id = 0; id < 500; id++)
  items.push({ id, name: `item ${id}`, price: id * 7919 % 1009 });

function byPrice(a, b) {
  return a.price - b.price;
}
function page(number) {
  return items.slice(number * 50, number * 50 + 50).sort(byPrice);
}
function respond(request, response) { // root
  const body = JSON.stringify(page(+/page=(\d+)/.exec(request.url)[1]));
  response.setHeader('ETag', crypto.createHash('sha1').update(body).digest('hex'));
  response.end(body);
}

const agent = new http.Agent({ keepAlive: true }), server = http.createServer(respond);

function get(path) {
  return new Promise(function send(resolve) {
    http.get({ host: '127.0.0.1', port: server.address().port, path, agent }, resolve);
  });
}
async function client(requests) { // root
  for (let i = 0; i < requests; i++) {
    let body = '';
    for await (const chunk of await get(`/items?page=${i % 10}`))
      body += chunk;
    JSON.parse(body);
  }
}
async function main() { // root
  const requests = process.argv[2] / 4;
  await Promise.all([client(requests), client(requests), client(requests), client(requests)]);
  agent.destroy();
  server.close();
}
server.listen(0, '127.0.0.1', main);
