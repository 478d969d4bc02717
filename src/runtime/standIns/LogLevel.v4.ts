/** A level of Effect 4 is a string. */
export const All = "All"
export const Debug = "Debug"
export const Info = "Info"
export const Warning = "Warn"
export const Error = "Error"
export const None = "None"
