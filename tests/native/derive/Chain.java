/** main calls outer, which calls inner: first interpreted, then compiled, and a mixture between. */
public class Chain {
    static int inner(int seed) {
        for (int i = 0; i < 200; i++)
            seed = seed * 31 + seed % 7;
        return seed;
    }

    static int outer(int seed) {
        return inner(seed) + inner(seed + 1);
    }

    public static void main(String[] arguments) {
        int total = 0;
        for (int round = Integer.parseInt(arguments[0]); round > 0; round--)
            total += outer(total);
        System.exit(total == 1 ? 1 : 0);
    }
}
