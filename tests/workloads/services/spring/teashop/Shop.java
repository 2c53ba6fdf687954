package teashop;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

public class Shop {
    public record Product(int id, String name, int cents) {}
    public record Order(int id, int customer, String note) {}
    public record Item(int id, int count) {}
    public record Cart(List<Item> items) {}

    private static final String[] KINDS = {"green tea", "black tea", "oolong", "teapot", "strainer"};
    private static final String[] PRIVATE_DATA = {
        "[\\w.+-]+@[\\w-]+(\\.[\\w-]+)+", "(\\d[ -]?){13,16}", "\\+?\\d{3}[ -]\\d{4}", "(?i)(door|gate) code \\w+"};

    final List<Product> products = new ArrayList<>();
    private final List<Order> orders = new ArrayList<>();

    public Shop() {
        for (int id = 0; id < 500; id++)
            products.add(new Product(id, KINDS[id % KINDS.length] + " no. " + id, 300 + id * 37 % 4000));
        for (int id = 0; id < 256 * 40; id++)
            orders.add(new Order(id, id % 256, "Please leave the parcel with the neighbours if nobody answers. The gate"
                    + " code " + id + " works until the evening; otherwise call 555-0100 or write to c" + id
                    + "@example.com, and we will arrange another day for the delivery."));
    }

    List<Product> search(String words) {
        return products.stream().filter(product -> product.name.contains(words))
                .sorted(Comparator.comparingInt(Product::cents)).limit(40).toList();
    }

    List<Product> findRelated(Product product) {
        return products.stream().filter(other -> other != product && Math.abs(other.cents - product.cents) < 50)
                .toList();
    }

    List<Order> ordersOf(int customer) {
        return orders.stream().filter(order -> order.customer == customer).toList();
    }

    // Slow: it compiles each pattern again for each note, and the patterns backtrack.
    List<Order> redactNotes(List<Order> list) {
        List<Order> redacted = new ArrayList<>();
        for (Order order : list) {
            String note = order.note;
            for (String pattern : PRIVATE_DATA) note = note.replaceAll(pattern, "***");
            redacted.add(new Order(order.id, order.customer, note));
        }
        return redacted;
    }

    int priceCart(Cart cart) {
        return cart.items.stream().mapToInt(item -> products.get(item.id).cents * item.count).sum();
    }

    // Waits as a call to a payment service would, over one shared connection.
    synchronized String charge(int cents) throws InterruptedException {
        Thread.sleep(2);
        return "paid-" + cents;
    }
}
