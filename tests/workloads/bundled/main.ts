// Calls each function of forms.ts in a way that no bundler can see through.
import * as forms from "./forms";

const all = [forms][process.argv.length >> 8];
const cart = new all.Cart(1);
for (const each of [all.declared, all.awaited, (count: number) => all.generated(count).next(), all.single,
  all.asyncArrow, all.typed, all.wide𝒳, cart.field, cart.total, all.Cart.make, () => cart.weight, cart.tell(),
  all.table.key, all.table.short, all.Legacy.prototype.run, ...all.callbacks, all.callBoth]) each(1);
all.arrow(1, 2);
