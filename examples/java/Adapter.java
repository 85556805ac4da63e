// An adapter that needs only the JDK, around a small port of cl100k_base:
//   tokspec check cl100k_base --subject 'cmd:java Adapter.java'
import static java.nio.charset.StandardCharsets.*;

import java.io.*;
import java.nio.file.*;
import java.util.*;
import java.util.regex.*;

public class Adapter {
    static final Pattern STRING = Pattern.compile("\"((?:[^\"\\\\]++|\\\\.)*+)\"(\\s*:)?");
    static final Pattern ESCAPE = Pattern.compile("\\\\(?:u(....)|(.))");

    public static void main(String[] arguments) throws IOException {
        var input = new BufferedReader(new InputStreamReader(System.in, US_ASCII));
        Port port = null;
        for (String line; (line = input.readLine()) != null; ) {
            var request = strings(line);
            if (request.get("op").contains("start")) {
                port = new Port(Path.of(request.get("model").get(0)));
                System.out.println("{\"name\": \"java-port\", \"version\": \"1\", \"can\": [\"encode\"]}");
            } else {
                var ids = request.get("texts").stream().map(port::encode).toList();
                System.out.println("{\"ids\": " + ids + "}"); // a List prints as a JSON array
            }
        }
    }

    /** The strings under each key of a request. Use your JSON library if you have one. */
    static Map<String, List<String>> strings(String line) {
        var found = new HashMap<String, List<String>>();
        var values = new ArrayList<String>();
        for (var string = STRING.matcher(line); string.find(); ) {
            if (string.group(2) != null) found.put(string.group(1), values = new ArrayList<>());
            else values.add(ESCAPE.matcher(string.group(1)).replaceAll(Adapter::unescape));
        }
        return found;
    }

    static String unescape(MatchResult escape) {
        if (escape.group(1) == null) return Matcher.quoteReplacement(escape.group().translateEscapes());
        return Matcher.quoteReplacement(Character.toString(Integer.parseInt(escape.group(1), 16)));
    }
}

/** Stands where your tokenizer goes. Bytes are held as Latin-1 strings. */
class Port {
    static final Map<String, Integer> SPECIALS = Map.of("<|endoftext|>", 100257,
        "<|fim_prefix|>", 100258, "<|fim_middle|>", 100259, "<|fim_suffix|>", 100260,
        "<|endofprompt|>", 100276);
    static final Pattern SPECIAL =
        Pattern.compile(String.join("|", SPECIALS.keySet().stream().map(Pattern::quote).toList()));
    static final Pattern PIECE = Pattern.compile("(?U)'(?i:[sdmt]|ll|ve|re)"
        + "|[^\\r\\n\\p{L}\\p{N}]?+\\p{L}++|\\p{N}{1,3}+| ?[^\\s\\p{L}\\p{N}]++[\\r\\n]*+"
        + "|\\s++\\z|\\s*[\\r\\n]|\\s+(?!\\S)|\\s");
    final Map<String, Integer> ranks = new HashMap<>();

    Port(Path rankFile) throws IOException {
        for (String line : Files.readAllLines(rankFile)) {
            var fields = line.split(" ");
            ranks.put(new String(Base64.getDecoder().decode(fields[0]), ISO_8859_1), Integer.valueOf(fields[1]));
        }
    }

    List<Integer> encode(String text) {
        var ids = new ArrayList<Integer>();
        var special = SPECIAL.matcher(text);
        for (String stretch : SPECIAL.split(text, -1)) {
            for (var piece = PIECE.matcher(stretch); piece.find(); )
                merge(new String(piece.group().getBytes(UTF_8), ISO_8859_1), ids);
            if (special.find()) ids.add(SPECIALS.get(special.group()));
        }
        return ids;
    }

    void merge(String piece, List<Integer> ids) {
        var starts = new TreeSet<Integer>(List.of(0, piece.length()));
        if (!ranks.containsKey(piece)) for (int at = 1; at < piece.length(); at++) starts.add(at);
        // Each entry is {rank, start, end}: the lowest rank goes first, and the leftmost on a tie.
        var queue = new PriorityQueue<int[]>(Arrays::compare);
        for (int start : starts) offer(piece, starts, start, queue);
        for (int[] pair; (pair = queue.poll()) != null; ) {
            if (!starts.contains(pair[1]) || !Objects.equals(pairEnd(starts, pair[1]), pair[2])) continue;
            starts.remove(starts.higher(pair[1]));
            offer(piece, starts, pair[1], queue);
            if (pair[1] > 0) offer(piece, starts, starts.lower(pair[1]), queue);
        }
        for (int start : starts.headSet(piece.length())) ids.add(ranks.get(piece.substring(start, starts.higher(start))));
    }

    void offer(String piece, TreeSet<Integer> starts, int start, Queue<int[]> queue) {
        Integer end = pairEnd(starts, start), rank = end == null ? null : ranks.get(piece.substring(start, end));
        if (rank != null) queue.add(new int[] {rank, start, end});
    }

    static Integer pairEnd(TreeSet<Integer> starts, int start) {
        Integer middle = starts.higher(start);
        return middle == null ? null : starts.higher(middle);
    }
}
