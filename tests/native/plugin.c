/* Built twice with the same code size and different frames, so one's rules are wrong for the other.
 */
int plugin_call(int (*callback)(void));

int plugin_call(int (*callback)(void))
{
    volatile char bytes[FRAME_SIZE];
    bytes[0] = 1;
    return callback() + bytes[0];
}
