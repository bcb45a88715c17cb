//! Colours for values, and a picture of them.

/// Colours at even steps from the lowest value to the highest.
pub type Ramp = &'static [u32];

/// Viridis is by van der Walt and Smith, and in the public domain.
pub const RAMPS: [(&str, Ramp); 5] = [
    ("viridis", &[0x440154, 0x472d7b, 0x3b528b, 0x2c728e, 0x21918c, 0x28ae80, 0x5ec962, 0xaddc30, 0xfde725]),
    ("thermal", &[0x0a1a40, 0x4a2f96, 0x93488c, 0xd9636a, 0xf9a040, 0xf0f060]),
    ("blues", &[0xf4f9ff, 0xb5d3ea, 0x62a5d2, 0x2468b0, 0x0a2f66]),
    ("diverging", &[0x1f5fa8, 0x8fc0de, 0xf6f6f6, 0xf0a384, 0xb01c2e]),
    ("grey", &[0x000000, 0xffffff]),
];

/// The palette's first entry is for no value.
const SHADES: u8 = 255;

pub fn shade(value: f64, [low, high]: [f64; 2]) -> u8 {
    let share = if high > low { ((value - low) / (high - low)).clamp(0.0, 1.0) } else { 0.5 };
    if value.is_nan() { 0 } else { 1 + (share * f64::from(SHADES - 1)).round() as u8 }
}

fn channels(colour: u32) -> [u8; 3] {
    let [_, red, green, blue] = colour.to_be_bytes();
    [red, green, blue]
}

/// Where there is no value, it has the background's colour, or is clear without one.
pub fn png(
    shades: &[u8],
    width: usize,
    ramp: Ramp,
    background: Option<u32>,
) -> Result<Vec<u8>, png::EncodingError> {
    let colour = |shade: u8| {
        let along = f64::from(shade) / f64::from(SHADES - 1) * (ramp.len() - 1) as f64;
        let (from, to) = (channels(ramp[along as usize]), channels(ramp[along.ceil() as usize]));
        [0, 1, 2].map(|at| {
            (f64::from(from[at]) + along.fract() * (f64::from(to[at]) - f64::from(from[at]))).round() as u8
        })
    };
    let mut out = Vec::new();
    let mut encoder = png::Encoder::new(&mut out, width as u32, (shades.len() / width) as u32);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_compression(png::Compression::Fast);
    encoder.set_palette(Vec::from_iter(
        channels(background.unwrap_or(0)).into_iter().chain((0..SHADES).flat_map(colour)),
    ));
    if background.is_none() {
        encoder.set_trns(vec![0]);
    }
    let mut writer = encoder.write_header()?;
    writer.write_image_data(shades)?;
    writer.finish().map(|()| out)
}
