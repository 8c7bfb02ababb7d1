use osmos_lab::Dice;

/// Made-up words, about so many bytes of them.
pub(crate) fn babble(dice: &mut Dice, bytes: f64) -> String {
    let word = |_| {
        (0..3)
            .map(|_| dice.pick(&["ka", "lo", "mi", "ne", "pu", "ra", "so", "ti", "vu", "ze", "ba", "do"]))
            .collect::<String>()
    };
    (0..(bytes as usize / 7).max(1)).map(word).collect::<Vec<_>>().join(" ")
}
