import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.zip.GZIPOutputStream;

/**
 * Something to profile: makes up documents, indexes them and archives them, for a few seconds.
 * Its flame graph has inlined Java, lambdas, the JVM's hand-written stubs, zlib under JNI, and the collector.
 */
public class WordStats {
    private static final int DOCUMENTS = 1500;
    private static final Pattern WORD = Pattern.compile("[a-z]+");
    private static final String[] SYLLABLES = {"ka", "lo", "mi", "nu", "pre", "sto", "ver", "zan"};

    static String compose(Random random) {
        StringBuilder text = new StringBuilder();
        for (int word = 0; word < 5000; word++) {
            for (int left = 1 + random.nextInt(4); left > 0; left--) {
                text.append(SYLLABLES[random.nextInt(SYLLABLES.length)]);
            }
            text.append(random.nextInt(12) == 0 ? ". " : " ");
        }
        return text.toString();
    }

    static List<String> split(String text) {
        List<String> words = new ArrayList<>();
        for (Matcher matcher = WORD.matcher(text); matcher.find(); ) {
            words.add(matcher.group());
        }
        return words;
    }

    static Map<String, Long> count(List<String> words) {
        return words.stream().collect(Collectors.groupingBy(word -> word, TreeMap::new, Collectors.counting()));
    }

    static byte[] compress(String text) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (GZIPOutputStream out = new GZIPOutputStream(bytes)) {
            out.write(text.substring(0, text.length() / 4).getBytes(StandardCharsets.UTF_8));
        }
        return bytes.toByteArray();
    }

    public static void main(String[] args) throws Exception {
        Random random = new Random(1);
        MessageDigest digest = MessageDigest.getInstance("SHA-256");
        long distinct = 0, archived = 0;
        for (int document = 0; document < DOCUMENTS; document++) {
            String text = compose(random);
            distinct += count(split(text)).size();
            archived += compress(text).length;
            digest.update(text.getBytes(StandardCharsets.UTF_8));
        }
        System.out.printf("%d documents, %d distinct words each, %d kB archived%n",
                DOCUMENTS, distinct / DOCUMENTS, archived / 1000);
    }
}
