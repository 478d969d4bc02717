/** The major of Effect that the tests run on. */
export const major = 4

/** The repository's root, whose command line runs on Effect 3. */
export const repository = new URL("../../../../", import.meta.url)
