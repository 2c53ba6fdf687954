import java.nio.ByteBuffer;
import java.nio.channels.Pipe;
import java.nio.channels.Selector;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;

/** Has a thread in each of the ways that a server waits, and prints "ready" once they have all begun. */
public class Waiting {
    static Object selecting(Selector selector) throws Exception {
        return selector.select();
    }

    static Object reading(Pipe pipe) throws Exception {
        return pipe.source().read(ByteBuffer.allocate(1));
    }

    static Object parking() {
        while (true) {
            LockSupport.park();
        }
    }

    static void sleeping() throws Exception {
        Thread.sleep(Long.MAX_VALUE);
    }

    public static void main(String[] args) throws Exception {
        Selector selector = Selector.open();
        Pipe pipe = Pipe.open();
        ExecutorService pool = Executors.newCachedThreadPool();
        pool.submit(() -> selecting(selector));
        pool.submit(() -> reading(pipe));
        pool.submit((Callable<Object>) Waiting::parking);
        System.out.println("ready");
        sleeping();
    }
}
