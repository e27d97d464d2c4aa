"""What the kernel and the code around it agree on."""

SAMPLES = 20
#: Luma, two colour differences, and luma's slope across and down. All but luma centre on 128.
FEATURES = 5
#: Planes that the kernel obeys: the distance within which a sample votes, the distance past which
#: a pixel is faintly different, the votes that make it background, the step in luma that is a
#: jump, and the chances of learning a background and a foreground pixel.
THRESHOLD, FAINT_THRESHOLD, NEEDED, JUMP, CHANCE, CHANCE_IN_FRONT = range(6)
#: Planes that it keeps: the last frame's luma and label, counts of jumps, of changes of label and
#: of frames as background, and from `SCENE` on the features of the scene.
LUMA, LABEL, JUMPS, BLINKS, CALM, SCENE = range(6, 12)
#: The least and the most of luma and of each colour difference that the scene has nearby.
LEAST, MOST = SCENE + FEATURES, SCENE + FEATURES + 3
PLANES = MOST + 3
FAINT, SHADOW, FOREGROUND = 8, 127, 255
#: Chances are out of this.
CERTAIN = 255
#: What a jump counts for: between two background values, and otherwise to a familiar colour.
CALM_JUMP, FAMILIAR_JUMP = 4, 2
#: Frames, and the rows of a frame, start at up to this many different places among the dice.
THROWS, ROW_THROWS = 16_381, 4096
