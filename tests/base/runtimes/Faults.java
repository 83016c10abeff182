// HotSpot finds null references, stack overflows and safepoints by faults.
public class Faults {
    static int length(String text) { return text.length(); }

    static int deep(int depth) { return 1 + deep(depth + 1); }

    public static void main(String[] arguments) {
        int nulls = 0, overflows = 0;
        for (int i = 0; i < 2000000; i++) {
            try {
                length(i % 20000 == 19999 ? null : "text");
            } catch (NullPointerException e) {
                nulls++;
            }
        }
        for (int i = 0; i < 20; i++) {
            try {
                deep(0);
            } catch (StackOverflowError e) {
                overflows++;
            }
        }
        System.out.println(nulls + " nulls, " + overflows + " overflows");
    }
}
