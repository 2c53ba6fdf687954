// A shop on Express. Its planted function is formatOrders, whose CPU time is in the header Planted-Seconds.
const crypto = require("node:crypto");
const express = require("express");
const shop = require("./shop");

function tagRequest(request, response, next) {
  response.set("Request-Id", crypto.randomUUID());
  next();
}

function authenticate(request, response, next) {
  const token = /^Bearer (\w+)$/.exec(request.get("Authorization") ?? "");
  if (!token) return response.sendStatus(401);
  request.customer = crypto.createHash("sha256").update(token[1]).digest().readUInt8(0);
  next();
}

function listProducts(request, response) {
  response.json(shop.search(request.query.q ?? ""));
}

function showProduct(request, response) {
  const product = shop.products[request.params.id];
  response.json({ product, related: shop.findRelated(product) });
}

function listOrders(request, response) {
  const orders = shop.ordersOf(request.customer);
  const start = process.cpuUsage();
  const rows = shop.formatOrders(orders);
  const took = process.cpuUsage(start);
  response.set("Planted-Seconds", (took.user + took.system) / 1e6).json(rows);
}

async function checkOut(request, response) {
  const total = shop.priceCart(request.body.items);
  response.json({ total, receipt: await shop.charge(total) });
}

const app = express();
app.use(tagRequest, authenticate, express.json());
app.get("/products", listProducts);
app.get("/products/:id", showProduct);
app.get("/orders", listOrders);
app.post("/checkout", checkOut);
const server = app.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
