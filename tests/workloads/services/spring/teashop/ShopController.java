package teashop;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.List;
import java.util.Map;
import javax.servlet.http.HttpServletResponse;
import org.springframework.web.bind.annotation.*;

@RestController
public class ShopController {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private final Shop shop;

    public ShopController(Shop shop) {
        this.shop = shop;
    }

    @GetMapping("/products")
    public List<Shop.Product> listProducts(@RequestParam("q") String words) {
        return shop.search(words);
    }

    @GetMapping("/products/{id}")
    public Map<String, Object> showProduct(@PathVariable("id") int id) {
        Shop.Product product = shop.products.get(id);
        return Map.of("product", product, "related", shop.findRelated(product));
    }

    @GetMapping("/orders")
    public List<Shop.Order> listOrders(@RequestAttribute("customer") int customer, HttpServletResponse response) {
        List<Shop.Order> orders = shop.ordersOf(customer);
        long start = THREADS.getCurrentThreadCpuTime();
        List<Shop.Order> redacted = shop.redactNotes(orders);
        response.setHeader("Planted-Seconds", Double.toString((THREADS.getCurrentThreadCpuTime() - start) / 1e9));
        return redacted;
    }

    @PostMapping("/checkout")
    public Map<String, Object> checkOut(@RequestBody Shop.Cart cart) throws InterruptedException {
        int total = shop.priceCart(cart);
        return Map.of("total", total, "receipt", shop.charge(total));
    }
}
