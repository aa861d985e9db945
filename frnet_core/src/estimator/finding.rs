//! All that one sweep shows: its sensor's frame, which way is up, its unit and its intensity scale.

use super::anchor::{Anchor, Located};
use super::report::rounded;
use super::sighting::Sighting;
use super::unplaceable::Unplaceable;
use super::upright::{Stance, Upright};
use super::{Evidence, PlacementReport, PlacementStatus, camera};
use crate::finder::{
    Ground, Intensity, LEAST_POINTS, NoSweep, Points, Position, UnclearUnit, check_thinning,
    degrees_between, find_unit,
};
use crate::frames::{Level, View, level_on_vehicle};
use crate::{Cloud, FieldType, Placement, Pose, Settings};

/// Two sweeps agree if their views are this close, in metres and degrees. The ground is the least
/// steady evidence, since a road's slope changes.
const AGREEING_METRES: f64 = 0.3;
const AGREEING_DEGREES: f64 = 1.5;
const AGREEING_ON_GROUND: (f64, f64) = (0.5, 5.0);
/// Fewer points may all be wild returns.
const LEAST_TO_JUDGE_RANGE: usize = 32;
/// Beyond this many metres from its origin, float32 rounds a coordinate by over 4 mm.
const COARSE_FROM: f64 = 131_072.0;

#[derive(Debug, Clone)]
pub(super) struct Finding {
    pub anchor: Anchor,
    /// For the sweep that was examined.
    to_sensor: Option<Pose>,
    pub origin_from: Evidence,
    /// How far the origin may be off, in metres.
    leeway: f64,
    upright: Upright,
    unit: (f64, Evidence),
    intensity: (Intensity, Evidence),
    /// Whether the sweep had enough points to be examined.
    pub is_examined: bool,
}

/// How one sweep is shown to the network.
#[derive(Debug, Clone, Default)]
pub(crate) struct Placed {
    pub view: View,
    pub intensity: Intensity,
    pub report: PlacementReport,
}

impl Finding {
    /// By the parameters alone.
    pub fn as_stated(
        cloud: &Cloud,
        settings: &Settings,
        placement: &Placement,
    ) -> Result<Self, Unplaceable> {
        let frames = &settings.frames;
        let stated = |is_stated| if is_stated { Evidence::Parameters } else { Evidence::Assumed };
        let field = settings.intensity_field.as_deref();
        let intensity = Intensity::as_given(cloud, field, settings.intensity_scale)?;
        let to_sensor = placement.to_sensor;
        let stance = Stance { frames, placement, to_sensor, is_turned_by_fit: false, ground: None };
        let is_asked_to_level = frames.level == Level::Always && cloud.point_count() > 0;
        Ok(Self {
            anchor: Anchor::Stated,
            to_sensor,
            origin_from: stated(frames.states_origin()),
            leeway: 0.0,
            upright: match is_asked_to_level {
                true => Upright::decide(&stance, None)?,
                false => Upright::default(),
            },
            unit: stated_unit(settings, placement).unwrap_or((1.0, Evidence::Assumed)),
            intensity: (intensity, stated(settings.states_intensity_scale)),
            is_examined: false,
        })
    }

    /// What the parameters leave open is found. Near a limit, the `earlier` decision stands.
    pub fn examine(
        cloud: &Cloud,
        settings: &Settings,
        placement: &Placement,
        earlier: Option<&Self>,
    ) -> Result<Self, Unplaceable> {
        let frames = &settings.frames;
        let reader = cloud.reader()?;
        let points = Points::new(
            cloud.point_count(),
            #[inline(always)]
            |index| reader.position(index),
        );
        let stated_unit = stated_unit(settings, placement);
        let assumed_unit = stated_unit.map_or(1.0, |(unit, _)| unit);
        let stated = |unit| {
            let to_sensor = placement.to_sensor.unwrap_or(Pose::IDENTITY);
            Sighting::of_pose(&to_sensor, unit, Evidence::Parameters)
        };
        if points.len() < LEAST_POINTS {
            let range = points.usual_range(stated(assumed_unit).origin) * assumed_unit;
            if range > f64::from(settings.max_range) && points.len() >= LEAST_TO_JUDGE_RANGE {
                return Err(Unplaceable::OutOfRange(range));
            }
            return Self::as_stated(cloud, settings, placement);
        }

        let sight = || Sighting::find(cloud, &points, placement, assumed_unit);
        let seen = match frames.states_origin() {
            // A pose is in metres, so it does not fit a cloud that is plainly in another unit.
            true if stated_unit.is_none() && points.width() > 100.0 => {
                sight().unwrap_or(stated(1.0))
            }
            true => stated(assumed_unit),
            false => sight().map_err(|cause| first_cause(cause, cloud, &points, assumed_unit))?,
        };
        let vertical = placement.to_vehicle.map_or(Position::z(), |pose| pose.z_axis());
        let ground = Ground::find(&points.rays(seen.origin), &[seen.axis, vertical]);
        let found_unit = || Ok((find_unit(&points, seen.origin, ground)?, Evidence::Values));
        let unit = match stated_unit.map_or_else(found_unit, Ok) {
            // ROS is in metres by convention, and so is a pose that the user gives.
            Err(UnclearUnit::FeetOrMetres)
                if placement.frame_id.is_some()
                    || frames.states_origin()
                    || frames.extrinsics.is_some() =>
            {
                (1.0, Evidence::Assumed)
            }
            unit => unit.map_err(Unplaceable::Unit)?,
        };

        // The sighting has tried the assumed unit.
        let may_be_camera = seen.from == Evidence::Assumed && unit.0 != assumed_unit;
        if may_be_camera && camera::has_its_view(&points, placement, unit.0) {
            return Err(NoSweep::DepthCamera.into());
        }
        // The steps of rounded coordinates can pass for rings.
        if let Some(rounded) =
            rounding(cloud, &points, unit.0).filter(|_| seen.from == Evidence::Rings)
        {
            return Err(rounded);
        }
        if !frames.states_origin() {
            check_thinning(&points, seen.origin, unit.0)?;
        }
        let ground = ground.filter(|ground| !ground.is_ceiling(&points, seen.origin, unit.0));

        let located = locate(&seen, ground.as_ref(), unit.0, settings, placement)?;
        let Located { anchor, to_sensor, from } = located;
        let moved = origin_of(to_sensor) - seen.origin * unit.0;
        let ground = ground.map(|ground| ground.in_metres(unit.0, moved));
        let is_fitted = matches!(anchor, Anchor::Fixed(_) | Anchor::OnVehicle(_) | Anchor::Moving);
        let is_turned_by_fit =
            is_fitted && to_sensor.is_some_and(|to| to.z_axis() != Position::z());
        let stance = Stance { frames, placement, to_sensor, is_turned_by_fit, ground };
        let upright = Upright::decide(&stance, earlier.map(|earlier| &earlier.upright))?;

        let field = settings.intensity_field.as_deref();
        let intensity = match settings.states_intensity_scale {
            true => {
                (Intensity::as_given(cloud, field, settings.intensity_scale)?, Evidence::Parameters)
            }
            false => (Intensity::find(cloud, field, settings.intensity_max)?, Evidence::Values),
        };
        let leeway = seen.leeway();
        Ok(Self {
            anchor,
            to_sensor,
            origin_from: from,
            leeway,
            upright,
            unit,
            intensity,
            is_examined: true,
        })
    }

    /// For a later sweep, unless that has to be examined too.
    pub fn place_another(&self, settings: &Settings, placement: &Placement) -> Option<Placed> {
        Some(self.place_at(self.anchor.to_sensor(placement)?, settings, placement))
    }

    /// For the sweep that was examined.
    pub fn place(&self, settings: &Settings, placement: &Placement) -> Placed {
        self.place_at(self.to_sensor, settings, placement)
    }

    /// With the intensity scale of an earlier sweep, so that it does not waver.
    pub fn with_intensity_of(self, earlier: &Self) -> Self {
        let is_alike = self.intensity.0.is_like(&earlier.intensity.0);
        if is_alike { Self { intensity: earlier.intensity.clone(), ..self } } else { self }
    }

    /// Whether a `later` sweep, which came with `placement`, has its sensor where this expects it.
    pub fn has_origin_of(&self, later: &Self, placement: &Placement) -> bool {
        let expected = self.anchor.to_sensor(placement).unwrap_or(later.to_sensor);
        let apart = (origin_of(expected) - origin_of(later.to_sensor)).norm();
        let is_guess = [self, later].iter().any(|finding| finding.origin_from == Evidence::Assumed);
        let leeway = AGREEING_METRES.max(self.leeway).max(later.leeway);
        self.unit.0 == later.unit.0 && (apart < leeway || is_guess && apart < 2.0 * leeway)
    }

    /// Whether the network would see that sweep much the same by either finding.
    pub fn agrees_with(&self, later: &Self, placement: &Placement) -> bool {
        let top = |finding: &Self, to_sensor: Option<Pose>| {
            let poses = to_sensor.iter().chain(&finding.upright.correction);
            poses.fold(Pose::IDENTITY, |so_far, next| so_far.then(next)).z_axis()
        };
        let expected = self.anchor.to_sensor(placement).unwrap_or(later.to_sensor);
        let turned = degrees_between(&top(self, expected), &top(later, later.to_sensor));
        let raised = (self.upright.raised - later.upright.raised).abs();
        let is_level_alike = match later.upright.from {
            // It does not show which way is up, so it cannot object.
            Evidence::Assumed => true,
            Evidence::Ground => raised < AGREEING_ON_GROUND.0 && turned < AGREEING_ON_GROUND.1,
            _ if self.upright.follows_vehicle && later.upright.follows_vehicle => true,
            _ => raised < AGREEING_METRES && turned < AGREEING_DEGREES,
        };
        self.has_origin_of(later, placement)
            && is_level_alike
            && self.intensity.0.is_like(&later.intensity.0)
    }

    /// Whether the sweep's intensity is blank, as a driver's first may be, and so shows no scale.
    pub fn has_blank_intensity(&self) -> bool {
        self.intensity.0.is_blank
    }

    /// Whether this has a transform that the other lacked, as when TF comes after the first cloud.
    pub fn outranks(&self, other: &Self) -> bool {
        let by_tf = |finding: &Self| {
            let is_by_tf = matches!(finding.anchor, Anchor::Frame(_) | Anchor::OnVehicle(_));
            [is_by_tf, finding.origin_from == Evidence::Tf, finding.upright.from == Evidence::Tf]
        };
        by_tf(self) > by_tf(other)
    }

    fn place_at(
        &self,
        to_sensor: Option<Pose>,
        settings: &Settings,
        placement: &Placement,
    ) -> Placed {
        let Self {
            upright, unit: (unit, unit_from), intensity: (intensity, intensity_from), ..
        } = self;
        let to_vehicle = placement.to_vehicle_at_stamp().filter(|_| upright.follows_vehicle);
        let to_network = match (to_vehicle, upright.correction) {
            (Some(pose), _) => {
                Some(level_on_vehicle(&pose, to_sensor, settings.frames.model_height))
            }
            (None, Some(next)) => Some(to_sensor.map_or(next, |pose| pose.then(&next))),
            (None, None) => to_sensor,
        };
        let view = View::new(*unit, to_sensor, to_network, placement);

        let is_changed = view.moves_points() || intensity.scale != 1.0 || intensity.offset != 0.0;
        let status = match self.origin_from != Evidence::Assumed && upright.up.is_some() {
            _ if !settings.frames.check_pose => PlacementStatus::Unchecked,
            false if !view.moves_points() => PlacementStatus::Unverified,
            _ if is_changed => PlacementStatus::Corrected,
            _ => PlacementStatus::Unchanged,
        };
        let in_cloud = |up| to_sensor.map_or(up, |pose| pose.inverse().turn(up));
        let report = PlacementReport {
            status,
            origin: origin_of(to_sensor).map(|metres| rounded(metres, 4)).into(),
            origin_from: self.origin_from,
            sensor_frame: match &self.anchor {
                Anchor::Frame(name) => Some(name.clone()),
                _ => settings.frames.sensor_frame.clone(),
            },
            up: upright.up.map(|up| in_cloud(up).map(|part| rounded(part, 6)).into()),
            up_from: upright.from,
            tilt_deg: upright.up.map(|up| rounded(degrees_between(&up, &Position::z()), 2)),
            height: upright.height.map(|metres| rounded(metres, 3)),
            levelled: upright.is_levelled,
            raised: rounded(upright.raised, 3),
            unit_scale: *unit,
            unit_from: *unit_from,
            intensity_field: intensity.field.clone(),
            intensity_offset: intensity.offset,
            intensity_scale: intensity.scale,
            intensity_from: *intensity_from,
        };
        Placed { view, intensity: intensity.clone(), report }
    }
}

fn stated_unit(settings: &Settings, placement: &Placement) -> Option<(f64, Evidence)> {
    let frames = &settings.frames;
    match frames.states_unit || frames.unit_scale != 1.0 {
        true => Some((frames.unit_scale, Evidence::Parameters)),
        false => placement.stated.unit.map(|unit| (unit, Evidence::Header)),
    }
}

fn origin_of(to_sensor: Option<Pose>) -> Position {
    to_sensor.map_or(Position::zeros(), |pose| pose.inverse().position().into())
}

fn locate(
    seen: &Sighting,
    ground: Option<&Ground>,
    unit: f64,
    settings: &Settings,
    placement: &Placement,
) -> Result<Located, Unplaceable> {
    let stated = |from| Located { anchor: Anchor::Stated, to_sensor: placement.to_sensor, from };
    if settings.frames.states_origin() {
        return Ok(stated(Evidence::Parameters));
    }
    let located = Located::new(seen, ground, unit, placement);
    match origin_of(located.to_sensor) {
        _ if settings.frames.extrinsics.is_none() => Ok(located),
        origin if origin == Position::zeros() => Ok(stated(located.from)),
        origin => Err(Unplaceable::NotAtExtrinsics(origin.into())),
    }
}

/// Rounding and thinning take away what shows a sweep's origin, so they are the cause to name.
fn first_cause(cause: Unplaceable, cloud: &Cloud, points: &Points, unit: f64) -> Unplaceable {
    rounding(cloud, points, unit).unwrap_or_else(|| {
        match check_thinning(points, points.middle, unit) {
            Err(voxels @ NoSweep::Voxels(_)) => voxels.into(),
            _ => cause,
        }
    })
}

fn rounding(cloud: &Cloud, points: &Points, unit: f64) -> Option<Unplaceable> {
    let is_fp32 = cloud.field("x").is_some_and(|field| field.datatype == FieldType::F32);
    let away = points.middle.norm() * unit;
    (is_fp32 && away > COARSE_FROM).then_some(Unplaceable::Rounded(away))
}
