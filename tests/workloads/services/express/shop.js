const { setTimeout } = require("node:timers/promises");

const KINDS = ["green tea", "black tea", "oolong", "teapot", "strainer"];
const products = Array.from({ length: 500 }, (_, id) => (
  { id, name: `${KINDS[id % KINDS.length]} no. ${id}`, cents: 300 + id * 37 % 4000 }));
const orders = Array.from({ length: 256 * 12 }, (_, id) => (
  { id, customer: id % 256, placed: new Date(1.7e12 + id * 3.6e6), cents: 900 + id * 53 % 9000 }));

function search(words) {
  return products.filter(product => product.name.includes(words)).sort((a, b) => a.cents - b.cents).slice(0, 40);
}

function findRelated(product) {
  return products.filter(other => other !== product && Math.abs(other.cents - product.cents) < 50);
}

function ordersOf(customer) {
  return orders.filter(order => order.customer === customer);
}

// Slow: each call with options builds a new formatter.
function formatOrders(list) {
  const rows = [];
  for (const order of list) {
    rows.push({
      id: order.id,
      placed: order.placed.toLocaleDateString("en-US", { dateStyle: "long", timeZone: "UTC" }),
      total: (order.cents / 100).toLocaleString("en-US", { style: "currency", currency: "USD" }),
    });
  }
  return rows;
}

function priceCart(items) {
  return items.reduce((sum, item) => sum + products[item.id].cents * item.count, 0);
}

// Waits as a call to a payment service would.
async function charge(cents) {
  await setTimeout(2);
  return `paid-${cents}`;
}

module.exports = { products, search, findRelated, ordersOf, formatOrders, priceCart, charge };
